package rules

import "github.com/karp-sh/karp/internal/manifest/internal/tree"

func (c *checker) buffer(root tree.Field) {
	spec := root.Get("spec")
	template, workload := spec.Get("podTemplateRef"), spec.Get("scalableRef")
	c.required(root, "spec")
	c.required(template, "name")
	c.required(workload, "kind", "name")
	switch {
	case template.Present() && workload.Present():
		c.failf(workload, "give only one of podTemplateRef and scalableRef")
	case template.Present() && !spec.Has("replicas") && !spec.Has("limits"):
		c.failf(spec.Get("replicas"), "a buffer with podTemplateRef needs replicas or limits; percentage works only with scalableRef")
	}
	c.notNegative(spec.Get("replicas"))
	c.notNegative(spec.Get("percentage"))
	for _, limit := range spec.Get("limits").Entries() {
		c.wholeOrQuoted(limit)
	}
}
