package live

import (
	"fmt"
	"strings"
)

// rightError says which right the user lacks.
type rightError struct {
	verb, resource, namespace string
	refusal                   error
}

func (e *rightError) Error() string {
	return fmt.Sprintf("to read karp's log you need the right to %s %s in namespace %s, which the chart's value `readers` grants (%s)",
		e.verb, e.resource, e.namespace, strings.TrimPrefix(e.refusal.Error(), "unable to upgrade connection: "))
}

// asRight leaves other errors as they are. It goes by the API server's words, since an exec's error has no
// status, and since an admission webhook forbids too, which no role would mend.
func asRight(err error, verb, resource, namespace string) error {
	if err != nil && strings.Contains(err.Error(), fmt.Sprintf("cannot %s resource %q", verb, resource)) {
		return &rightError{verb, resource, namespace, err}
	}
	return err
}
