# Prometheus rules for one cluster. docs/alerts.md says what to do about each.
groups:
  - name: karp
    rules:
      - alert: KarpNoLeader
        expr: absent(karp_role{role=~"leader|shadow"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No karp replica leads, so no node is launched or removed.
      - alert: KarpEngineStuck
        expr: karp_engine_responsive == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The engine of {{ $labels.instance }} does not answer.
      - alert: KarpNotSynced
        expr: karp_synced == 0
        # Less than the five minutes after which such a leader exits.
        for: 3m
        labels:
          severity: '{{ if eq $labels.role "leader" }}critical{{ else }}warning{{ end }}'
        annotations:
          summary: The {{ $labels.role }} {{ $labels.instance }} cannot list the cluster or the cloud.
      - alert: KarpNoStandby
        expr: karp_role{role="leader"} unless on () (karp_synced{role="standby"} == 1)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: No replica is ready to take over from {{ $labels.instance }}.
      - alert: KarpPodsRefused
        expr: max by (reason) (karp_pending_pods{reason!~"next_pass|node_on_its_way"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: karp can launch no node for {{ $value }} pods ({{ $labels.reason }}).
      - alert: KarpPoolNearLimit
        expr: karpenter_nodepools_usage / (karpenter_nodepools_limit > 0) > 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Pool {{ $labels.nodepool }} uses {{ $value | humanizePercentage }} of its limit on {{ $labels.resource_type }}.
      - alert: KarpChurnGuard
        expr: max by (nodepool, kind) (karp_guard_active_measures{kind!="hold_empty"}) > 0
        labels: {severity: warning}
        annotations:
          summary: Launches in pool {{ $labels.nodepool }} brought no progress, and the guard has stepped in ({{ $labels.kind }}).
      - alert: KarpRollHalted
        expr: max by (nodepool) (karp_roll_halted) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Pods fail on the new nodes of pool {{ $labels.nodepool }}, so karp replaces no more of its drifted nodes.
      - alert: KarpStaticPoolShort
        expr: karp_static_pool_ready_nodes < karp_static_pool_replicas
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Static pool {{ $labels.nodepool }} has only {{ $value }} ready nodes, fewer than its replicas.
      - alert: KarpBufferShort
        expr: karp_buffer_held_pods < karp_buffer_wanted_pods or karp_buffer_resolved == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Buffer {{ $labels.buffer }} lacks room that it asks for.
      - alert: KarpOverlayNotApplied
        expr: operator_nodeoverlay_status_condition_count{type="Ready",status="False"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Overlay {{ $labels.name }} is not applied, so its prices and resources do not count.
      - alert: KarpZoneShifted
        expr: max by (zone) (karp_zone_shifted) > 0
        labels: {severity: info}
        annotations:
          summary: The cluster is shifted away from {{ $labels.zone }}, so karp launches and terminates nothing there.
      - alert: KarpKindUnwatched
        expr: max by (kind) (karp_kind_unwatched) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The gate {{ $labels.kind }} is on, and its CRD or the right to watch it is missing.
      - alert: KarpCloudFailing
        expr: max by (operation) (karp_cloud_failing) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A call to the cloud keeps failing ({{ $labels.operation }}).
      - alert: KarpActionsFailing
        expr: sum by (action) (increase(karp_actions_failed_total[10m])) > 3
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The action {{ $labels.action }} keeps failing.
      - alert: KarpLogDown
        expr: karp_log_down == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The log of {{ $labels.instance }} cannot be written. While it leads, voluntary disruption is suspended.
      - alert: KarpArchiveFailing
        expr: increase(karp_archive_failures_total[10m]) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The log of {{ $labels.instance }} is not reaching the archive.
      - alert: KarpQuarantine
        expr: karp_quarantined_objects > 0
        labels: {severity: warning}
        annotations:
          summary: An object made {{ $labels.instance }} fail and is being ignored. This is a bug in karp.
