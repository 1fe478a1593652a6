# Example Prometheus alerts for `kdoctor watch --listen --pages`. Load them with rule_files.
# The first expects the scrape job to be called kdoctor.
#
# Route them by the label owner, which is the policy's. Links go to the address that Prometheus
# scrapes. If people reach the pages at another, give the target a label pages_url that has it.
# Without --pages the alerts fire all the same, with no subject and no link.
groups:
  - name: kdoctor
    rules:
      - alert: KdoctorDown
        expr: up{job="kdoctor"} == 0 or absent(up{job="kdoctor"})
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: kdoctor watch is not running, so no group is being examined

      - alert: KdoctorCannotSeeCluster
        expr: kdoctor_up == 0 or time() - kdoctor_last_good_sample_timestamp_seconds > 120
        for: 3m
        labels:
          severity: warning
        annotations:
          summary: kdoctor gets no answers from the cluster

      # Symptoms are left out, so that one fault pages once. The subject is no label, so
      # that the alert stays the same one when a pod is replaced.
      - alert: KafkaConsumerGroupCritical
        expr: |
          (
            kdoctor_group_findings{severity="critical", symptom="false", excused="false"}
              * on (instance, group) group_left (owner, runbook) kdoctor_group_owner
            or on (instance, group, rule) kdoctor_group_findings{severity="critical", symptom="false", excused="false"}
          ) > 0 unless on (instance, group, rule, severity) kdoctor_group_shared_cause
        for: 1m
        labels:
          severity: critical
        annotations: &cause
          summary: >-
            {{ $labels.group }}: {{ $labels.rule }}
            {{- range printf "kdoctor_group_cause_info{instance=%q, group=%q, rule=%q, severity=%q, subject!=''}" $labels.instance $labels.group $labels.rule $labels.severity | query -}}
            : {{ .Labels.subject }}
            {{- end }}
          description: "kdoctor check names the member and the fix; kdoctor explain {{ $labels.rule }} gives the background."
          report_url: >-
            {{ range printf "kdoctor_group_cause_info{instance=%q, group=%q, rule=%q, severity=%q}" $labels.instance $labels.group $labels.rule $labels.severity | query }}
            {{- or $labels.pages_url (print "http://" $labels.instance) }}{{ .Labels.page }}
            {{- end }}
          runbook_url: "{{ $labels.runbook }}"

      - alert: KafkaConsumerGroupWarning
        expr: |
          (
            kdoctor_group_findings{severity="warning", symptom="false", excused="false"}
              * on (instance, group) group_left (owner, runbook) kdoctor_group_owner
            or on (instance, group, rule) kdoctor_group_findings{severity="warning", symptom="false", excused="false"}
          ) > 0 unless on (instance, group, rule, severity) kdoctor_group_shared_cause
        for: 15m
        labels:
          severity: warning
        annotations: *cause

      # These two take the place of the two above for the groups that one broker or host holds back.
      - alert: KafkaSharedCauseCritical
        expr: kdoctor_shared_cause_groups{severity="critical"} > 0
        for: 1m
        labels:
          severity: critical
        annotations: &shared
          summary: >-
            {{ $value }} consumer {{ if eq $value 1.0 }}group{{ else }}groups{{ end }}
            {{ if eq $labels.kind "moment" }}stopped or slowed at the same time
            {{- else }}held back by
            {{ with printf "kdoctor_shared_cause_info{instance=%q, key=%q}" $labels.instance $labels.key | query }}{{ . | first | label "subject" }}
            {{- else }}{{ reReplaceAll "/" " " $labels.key }}{{ end }}
            {{- end }}
          report_url: >-
            {{ range printf "kdoctor_shared_cause_info{instance=%q, key=%q}" $labels.instance $labels.key | query }}
            {{- or $labels.pages_url (print "http://" $labels.instance) }}{{ .Labels.page }}
            {{- end }}

      - alert: KafkaSharedCauseWarning
        expr: kdoctor_shared_cause_groups{severity="warning"} > 0
        for: 15m
        labels:
          severity: warning
        annotations: *shared

      - alert: KafkaConsumerGroupNotJudged
        expr: |
          (
            kdoctor_group_verdict{verdict="inconclusive"} * on (instance, group) group_left (owner) kdoctor_group_owner
            or on (instance, group) kdoctor_group_verdict{verdict="inconclusive"}
          ) == 1 and on (instance) kdoctor_up == 1
            unless on (instance, group) kdoctor_group_shared_cause
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.group }}: kdoctor lacks the evidence for a verdict"

      # How far behind is too far is the business's to say: set your own limit.
      - alert: KafkaConsumerGroupBehind
        expr: |
          (
            kdoctor_group_lag_seconds * on (instance, group) group_left (owner) kdoctor_group_owner
            or on (instance, group) kdoctor_group_lag_seconds
          ) > 900 and on (instance, group) kdoctor_group_members > 0
            unless on (instance, group) kdoctor_group_shared_cause
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.group }} is {{ $value | humanizeDuration }} behind"

      - alert: KafkaConsumerGroupWillLoseRecords
        expr: |
          (
            kdoctor_group_loss_seconds * on (instance, group) group_left (owner) kdoctor_group_owner
            or on (instance, group) kdoctor_group_loss_seconds
          ) < 3600 and on (instance, group) kdoctor_group_members > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.group }} starts to lose unread records in {{ $value | humanizeDuration }}"

      - alert: KafkaConsumerGroupMissing
        expr: kdoctor_group_missing == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.group }} does not exist, so nobody consumes and its offsets are gone"

      # This one is for groups that --all or a pattern selected. A group with commits outlives its
      # members by days, so one that had both within the hour and is gone has been deleted.
      - alert: KafkaConsumerGroupDeleted
        expr: |
          max_over_time(kdoctor_group_members[1h]) > 0
            and on (instance, group) present_over_time(kdoctor_group_lag_records[1h])
            and on (instance) kdoctor_up == 1
            unless on (instance, group) (kdoctor_group_verdict or kdoctor_group_missing)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.group }} had members within the last hour and no longer exists"
