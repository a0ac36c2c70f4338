package main

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// loopbackConfig takes no default: Karpenter would find the user's own cluster and account, and act on them.
func loopbackConfig() (*rest.Config, error) {
	path := os.Getenv("KUBECONFIG")
	if path == "" || os.Getenv("AWS_EC2_METADATA_DISABLED") != "true" {
		return nil, errors.New("KUBECONFIG and AWS_EC2_METADATA_DISABLED=true are required: run make bench-live or make parity")
	}
	config, err := clientcmd.BuildConfigFromFlags("", path)
	if err != nil {
		return nil, err
	}
	return config, errors.Join(onLoopback("the API server", config.Host), onLoopback("AWS_ENDPOINT_URL", os.Getenv("AWS_ENDPOINT_URL")))
}

func onLoopback(what, address string) error {
	if parsed, err := url.Parse(address); err != nil || !net.ParseIP(parsed.Hostname()).IsLoopback() {
		return fmt.Errorf("%s is %q, which is not on loopback", what, address)
	}
	return nil
}
