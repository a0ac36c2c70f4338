package main

import "github.com/spf13/cobra"

// newWhyCommand is explain, as someone who has only a cluster in mind would look for it.
func newWhyCommand() *cobra.Command {
	cmd := newExplainCommand()
	cmd.Use = "why KIND NAME"
	cmd.Short = "Ask the running karp about a pod, a workload or a node"
	cmd.Long = `Why tells one thing's story: why a pod is pending or was evicted; when a workload's pods waited and
who evicted them; why a node was launched, is kept or was removed.

KIND is pod, deployment, statefulset, job, cronjob, daemonset, replicaset, namespace, node, nodeclaim,
nodepool, overlay, buffer, reservation or decision, in any of kubectl's spellings.

It fetches only as much of the log as the story needs. With a LOG before KIND, it is explain.`
	cmd.Example = `  karp-replay why pod web-0 -n shop
  karp-replay why deploy/web --since 72h
  karp-replay why node ip-10-0-1-23.ec2.internal --at 03:12`
	return cmd
}
