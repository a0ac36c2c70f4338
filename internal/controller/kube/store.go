package kube

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
)

const (
	storeLabel  = "karp.sh/simulated-cloud"
	storePrefix = "karp-cloud-"
	storeField  = "record"
)

// Store keeps the simulated cloud's records, a ConfigMap each, so that its instances outlive karp
// as real ones do.
type Store struct {
	maps typedcorev1.ConfigMapInterface
}

// Store returns the store in one namespace.
func (c *Client) Store(namespace string) Store {
	return Store{c.Typed.CoreV1().ConfigMaps(namespace)}
}

// Add stores a value unless the key has one, and returns what the key then holds.
func (s Store) Add(ctx context.Context, key string, value []byte) ([]byte, error) {
	record, err := s.maps.Create(ctx, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: storePrefix + key, Labels: map[string]string{storeLabel: "true"}},
		Immutable:  new(true),
		Data:       map[string]string{storeField: string(value)},
	}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		record, err = s.maps.Get(ctx, storePrefix+key, metav1.GetOptions{})
	}
	if err != nil {
		return nil, err
	}
	return []byte(record.Data[storeField]), nil
}

// List returns every record.
func (s Store) List(ctx context.Context) (map[string][]byte, error) {
	list, err := s.maps.List(ctx, metav1.ListOptions{LabelSelector: storeLabel})
	if err != nil {
		return nil, err
	}
	records := make(map[string][]byte, len(list.Items))
	for i := range list.Items {
		record := &list.Items[i]
		records[strings.TrimPrefix(record.Name, storePrefix)] = []byte(record.Data[storeField])
	}
	return records, nil
}

// Delete removes a record, if it is there.
func (s Store) Delete(ctx context.Context, key string) error {
	if err := s.maps.Delete(ctx, storePrefix+key, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}
