package userdata

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"net/textproto"
	"strings"
)

const (
	typeShell       = `text/x-shellscript; charset="us-ascii"`
	typeNodeConfig  = "application/node.eks.aws"
	typeCloudConfig = `text/cloud-config; charset="us-ascii"`
	typeBoothook    = `text/cloud-boothook; charset="us-ascii"`
)

var errBadMIME = errors.New("userData begins like a MIME document but is not a whole one")

type part struct {
	header textproto.MIMEHeader
	body   string
}

func newPart(contentType, body string) part {
	return part{textproto.MIMEHeader{"Content-Type": {contentType}}, body}
}

// ownParts splits a class's user data. plainType gives the type of text that does not name its own.
func (j *joining) ownParts(plainType func(string) string) ([]part, error) {
	text := withoutReturns(j.own)
	// cloud-init finds a part's kind, and the kernel a script's interpreter, only at the very start.
	trimmed := strings.TrimLeft(text, "\ufeff \t\n")
	switch lower := strings.ToLower(trimmed); {
	case trimmed == "":
		return nil, nil
	case strings.HasPrefix(lower, "mime-version:"), strings.HasPrefix(lower, "content-type:"):
		parts, err := splitMIME(trimmed)
		if err == nil && len(parts) == 0 {
			j.warnings = append(j.warnings, "userData is a MIME document with no part, so none of it reaches a node; check its boundary")
		}
		return parts, err
	case strings.HasPrefix(lower, "#cloud-config"):
		return []part{newPart(typeCloudConfig, trimmed)}, nil
	case strings.HasPrefix(lower, "#cloud-boothook"):
		return []part{newPart(typeBoothook, trimmed)}, nil
	case strings.HasPrefix(lower, "#!"):
		return []part{newPart(typeShell, trimmed)}, nil
	default:
		return []part{newPart(plainType(text), text)}, nil
	}
}

// withoutReturns mends text from Windows: the kernel would take "#!/bin/bash\r" for the name of a program.
func withoutReturns(text string) string { return strings.ReplaceAll(text, "\r", "") }

func splitMIME(text string) ([]part, error) {
	message, err := mail.ReadMessage(strings.NewReader(text))
	if err != nil {
		return nil, errBadMIME
	}
	mediaType, parameters, err := mime.ParseMediaType(message.Header.Get("Content-Type"))
	if err != nil {
		return nil, errBadMIME
	}
	if !strings.HasPrefix(mediaType, "multipart/") {
		body, err := io.ReadAll(message.Body)
		return []part{{textproto.MIMEHeader(message.Header), string(body)}}, err
	}
	var parts []part
	for reader := multipart.NewReader(message.Body, parameters["boundary"]); ; {
		// Raw, so that a part keeps its transfer encoding and the header that names it.
		next, err := reader.NextRawPart()
		// The EOF is a wrapped one if the last boundary lacks its closing dashes, as in Karpenter's own examples.
		if errors.Is(err, io.EOF) {
			return parts, nil
		} else if err != nil {
			return nil, errBadMIME
		}
		body, err := io.ReadAll(next)
		if err != nil {
			return nil, errBadMIME
		}
		parts = append(parts, part{next.Header, string(body)})
	}
}

func joinMIME(parts []part) (string, error) {
	// No text can hold its own hash, so no part can end early or pose as another.
	hash := sha256.New()
	for _, p := range parts {
		hash.Write([]byte(p.body))
	}
	boundary := fmt.Sprintf("karp-%x", hash.Sum(nil)[:12])

	var out strings.Builder
	fmt.Fprintf(&out, "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=%q\n\n", boundary)
	writer := multipart.NewWriter(&out)
	if err := writer.SetBoundary(boundary); err != nil {
		return "", err
	}
	for _, p := range parts {
		w, err := writer.CreatePart(p.header)
		if err == nil {
			_, err = io.WriteString(w, p.body)
		}
		if err != nil {
			return "", err
		}
	}
	err := writer.Close()
	return withoutReturns(out.String()), err
}
