package kube

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
)

// clockSlack allows for the holder's clock, by which a lease is dated.
const clockSlack = time.Minute

// Rival is a lease with the name of karp's in another namespace. It keeps nobody out of karp's way.
type Rival struct {
	Namespace string
	// Holder is empty if the lease is free or has run out.
	Holder string
}

// Rivals lists them. It needs the right to list leases of that one name.
func (c *Client) Rivals(ctx context.Context, namespace, name string) ([]Rival, error) {
	leases, err := c.Typed.CoordinationV1().Leases(metav1.NamespaceAll).List(ctx, metav1.ListOptions{
		FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, name).String(),
	})
	if err != nil {
		return nil, err
	}
	var rivals []Rival
	for _, lease := range leases.Items {
		if lease.Namespace != namespace {
			rivals = append(rivals, Rival{Namespace: lease.Namespace, Holder: holderOf(&lease.Spec)})
		}
	}
	return rivals, nil
}

func holderOf(lease *coordinationv1.LeaseSpec) string {
	if lease.HolderIdentity == nil || lease.RenewTime == nil || lease.LeaseDurationSeconds == nil ||
		time.Since(lease.RenewTime.Time) > time.Duration(*lease.LeaseDurationSeconds)*time.Second+clockSlack {
		return ""
	}
	return *lease.HolderIdentity
}
