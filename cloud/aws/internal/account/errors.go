package account

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/karp-sh/karp/cloud"
	"github.com/karp-sh/karp/internal/text/phrase"
)

// ErrNotSent is wrapped by the error of a try that never left the process.
var ErrNotSent = errors.New("the request was not sent")

// Code returns AWS's code for an error, or "" if AWS gave none.
func Code(err error) string {
	if answer := smithy.APIError(nil); errors.As(err, &answer) {
		return answer.ErrorCode()
	}
	return ""
}

// HasCode reports whether AWS answered with one of the codes.
func HasCode(err error, codes ...string) bool { return slices.Contains(codes, Code(err)) }

// IsDenied reports whether the role lacks a permission.
func IsDenied(err error) bool {
	return HasCode(err, "UnauthorizedOperation", "AccessDenied", "AccessDeniedException")
}

// OrDenied is for a call that karp can do without: it wraps cloud.ErrDenied around a denial.
func OrDenied(err error) error {
	if IsDenied(err) {
		return fmt.Errorf("%w: %w", cloud.ErrDenied, err)
	}
	return err
}

func isThrottled(err error) bool {
	return retry.IsErrorThrottles(retry.DefaultThrottles).IsErrorThrottle(err) == aws.TrueTernary
}

// IsRefusal reports whether AWS turned a request away without acting on it.
func IsRefusal(err error) bool {
	response := (*smithyhttp.ResponseError)(nil)
	return isThrottled(err) || Code(err) != "" && errors.As(err, &response) && response.HTTPStatusCode() < http.StatusInternalServerError
}

// IsMistake reports whether AWS refused a request for what it says, so that another try would not help.
func IsMistake(err error) bool {
	return IsRefusal(err) && !isThrottled(err) && !isExpired(err) &&
		!HasCode(err, "AuthFailure", "InvalidClientTokenId", "UnrecognizedClientException", "SignatureDoesNotMatch", "RequestTimeout")
}

// Brief rewords an error of the SDK as "Action: Code: message". It leaves out what differs between
// two calls that fail alike, so that a lasting failure is one condition and one log event.
func Brief(err error) error {
	operation, answer := (*smithy.OperationError)(nil), smithy.APIError(nil)
	if !errors.As(err, &operation) || !errors.As(err, &answer) {
		return err
	}
	return briefError{operation.OperationName + ": " + BriefText(answer.ErrorCode(), answer.ErrorMessage()), err}
}

// BriefText joins one of AWS's codes and its message.
func BriefText(code, message string) string {
	message, _, _ = strings.Cut(message, " Encoded authorization failure message")
	const limit = 600
	return code + ": " + phrase.Clip(message, limit)
}

type briefError struct {
	text  string
	cause error
}

func (e briefError) Error() string { return e.text }
func (e briefError) Unwrap() error { return e.cause }
