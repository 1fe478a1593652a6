rule_files: [../../../../docs/alerts.yml]
tests:
  - name: a cause pages once, without its symptom or a waived finding
    interval: 1m
    input_series:
      - series: kdoctor_group_findings{group="orders",rule="poll/stalled",severity="critical",symptom="false",excused="false"}
        values: 1 1 1 stale
      - series: kdoctor_group_findings{group="orders",rule="lag/growing",severity="critical",symptom="true",excused="false"}
        values: 1 1 1 stale
      - series: kdoctor_group_findings{group="audit",rule="group/no-consumers",severity="critical",symptom="false",excused="true"}
        values: 1 1 1 1
    alert_rule_test:
      - eval_time: 2m
        alertname: KafkaConsumerGroupCritical
        exp_alerts:
          - exp_labels: {group: orders, rule: poll/stalled, severity: critical, symptom: "false", excused: "false"}
            exp_annotations:
              summary: "orders: poll/stalled"
              description: kdoctor check names the member and the fix; kdoctor explain poll/stalled gives the background.
              report_url: ""
              runbook_url: ""
      - eval_time: 4m
        alertname: KafkaConsumerGroupCritical

  - name: the alert has the owner and the link, and stays the same one when its pod is replaced
    interval: 1m
    input_series:
      - series: kdoctor_group_findings{instance="a",pages_url="https://ops.example.com/kdoctor",group='or"ders',rule="poll/stalled",severity="critical",symptom="false",excused="false"}
        values: 1x5
      - series: kdoctor_group_owner{instance="a",group='or"ders',owner="shop",runbook="https://wiki.example.com/orders"}
        values: 1x5
      - series: kdoctor_group_cause_info{instance="a",group='or"ders',rule="poll/stalled",severity="critical",subject="pod shop/orders-1",page="/groups/or%22ders"}
        values: 1 1 stale
      - series: kdoctor_group_cause_info{instance="a",group='or"ders',rule="poll/stalled",severity="critical",subject="pod shop/orders-2",page="/groups/or%22ders"}
        values: _ _ 1x3
    alert_rule_test:
      - eval_time: 2m
        alertname: KafkaConsumerGroupCritical
        exp_alerts:
          - exp_labels:
              {instance: a, pages_url: "https://ops.example.com/kdoctor", group: 'or"ders', rule: poll/stalled, severity: critical,
               symptom: "false", excused: "false", owner: shop, runbook: "https://wiki.example.com/orders"}
            exp_annotations:
              summary: 'or"ders: poll/stalled: pod shop/orders-2'
              description: kdoctor check names the member and the fix; kdoctor explain poll/stalled gives the background.
              report_url: https://ops.example.com/kdoctor/groups/or%22ders
              runbook_url: https://wiki.example.com/orders

  - name: a shared cause pages in place of its groups
    interval: 1m
    input_series:
      - series: kdoctor_group_findings{instance="a",group="orders",rule="broker/slow",severity="critical",symptom="false",excused="false"}
        values: 1x20
      - series: kdoctor_group_shared_cause{instance="a",group="orders",rule="broker/slow",severity="critical",key="broker/2"}
        values: 1x20
      - series: kdoctor_group_members{instance="a",group="orders"}
        values: 3x20
      - series: kdoctor_group_lag_seconds{instance="a",group="orders"}
        values: 1000x20
      - series: kdoctor_shared_cause_groups{instance="a",key="broker/2",kind="broker",severity="critical"}
        values: 10x20
      - series: kdoctor_shared_cause_groups{instance="a",key="host/0a1b2c3d",kind="host",severity="warning",owner="shop"}
        values: 1x20
      - series: kdoctor_shared_cause_info{instance="a",key="host/0a1b2c3d",subject="host 10.0.0.7",page="/"}
        values: 1x20
      - series: kdoctor_shared_cause_groups{instance="a",key="moment",kind="moment",severity="warning"}
        values: 4x20
    alert_rule_test:
      - eval_time: 20m
        alertname: KafkaConsumerGroupCritical
      - eval_time: 20m
        alertname: KafkaConsumerGroupBehind
      - eval_time: 20m
        alertname: KafkaSharedCauseCritical
        exp_alerts:
          - exp_labels: {instance: a, key: broker/2, kind: broker, severity: critical}
            exp_annotations: {summary: 10 consumer groups held back by broker 2, report_url: ""}
      - eval_time: 20m
        alertname: KafkaSharedCauseWarning
        exp_alerts:
          - exp_labels: {instance: a, key: host/0a1b2c3d, kind: host, severity: warning, owner: shop}
            exp_annotations: {summary: 1 consumer group held back by host 10.0.0.7, report_url: "http://a/"}
          - exp_labels: {instance: a, key: moment, kind: moment, severity: warning}
            exp_annotations: {summary: 4 consumer groups stopped or slowed at the same time, report_url: ""}

  - name: a lost cluster is one alert, not one for each group
    interval: 1m
    input_series:
      - series: kdoctor_up{instance="a"}
        values: 0x20
      - series: kdoctor_group_verdict{instance="a",group="orders",verdict="inconclusive"}
        values: 1x20
    alert_rule_test:
      - eval_time: 20m
        alertname: KdoctorCannotSeeCluster
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: kdoctor gets no answers from the cluster}
      - eval_time: 20m
        alertname: KafkaConsumerGroupNotJudged
      - eval_time: 20m
        alertname: KdoctorDown
        exp_alerts:
          - exp_labels: {job: kdoctor, severity: warning}
            exp_annotations: {summary: "kdoctor watch is not running, so no group is being examined"}

  - name: a named group that is deleted pages, once, until it is back
    interval: 1m
    input_series:
      - series: kdoctor_up{instance="a"}
        values: 1x30
      - series: kdoctor_group_members{instance="a",group="orders"}
        values: 3x4 stale _x14 3x10
      - series: kdoctor_group_lag_records{instance="a",group="orders"}
        values: 0x4 stale _x14 0x10
      - series: kdoctor_group_verdict{instance="a",group="orders",verdict="pass"}
        values: 1x4 stale _x14 1x10
      - series: kdoctor_group_missing{instance="a",group="orders"}
        values: _x5 1x14 stale
    alert_rule_test:
      - eval_time: 7m
        alertname: KafkaConsumerGroupMissing
        exp_alerts:
          - exp_labels: {instance: a, group: orders, severity: critical}
            exp_annotations: {summary: "orders does not exist, so nobody consumes and its offsets are gone"}
      - eval_time: 15m
        alertname: KafkaConsumerGroupDeleted
      - eval_time: 21m
        alertname: KafkaConsumerGroupMissing

  - name: under --all, a working group that is deleted warns, and one that expired or never committed does not
    interval: 1m
    input_series:
      - series: kdoctor_up{instance="a"}
        values: 1x90
      - series: kdoctor_group_members{instance="a",group="orders"}
        values: 3x4 stale
      - series: kdoctor_group_lag_records{instance="a",group="orders"}
        values: 0x4 stale
      - series: kdoctor_group_verdict{instance="a",group="orders",verdict="pass"}
        values: 1x4 stale
      - series: kdoctor_group_members{instance="a",group="expired"}
        values: 0x4 stale
      - series: kdoctor_group_lag_records{instance="a",group="expired"}
        values: 9x4 stale
      - series: kdoctor_group_members{instance="a",group="console-consumer-1"}
        values: 1x4 stale
      - series: kdoctor_group_members{instance="a",group="billing"}
        values: 2x90
      - series: kdoctor_group_lag_records{instance="a",group="billing"}
        values: 0x90
      - series: kdoctor_group_verdict{instance="a",group="billing",verdict="pass"}
        values: 1x90
      # Another watch has lost its cluster, which is no deletion.
      - series: kdoctor_up{instance="b"}
        values: 1x4 0x85
      - series: kdoctor_group_members{instance="b",group="audit"}
        values: 1x4 stale
      - series: kdoctor_group_lag_records{instance="b",group="audit"}
        values: 0x4 stale
    alert_rule_test:
      - eval_time: 15m
        alertname: KafkaConsumerGroupDeleted
        exp_alerts:
          - exp_labels: {instance: a, group: orders, severity: warning}
            exp_annotations: {summary: orders had members within the last hour and no longer exists}
      - eval_time: 70m
        alertname: KafkaConsumerGroupDeleted

  - name: an old backlog and a near loss warn, but not for a group without members
    interval: 1m
    input_series:
      - series: kdoctor_group_members{instance="a",group="orders"}
        values: 3x30
      - series: kdoctor_group_lag_seconds{instance="a",group="orders"}
        values: 0+60x30
      - series: kdoctor_group_loss_seconds{instance="a",group="orders"}
        values: 4200-60x30
      - series: kdoctor_group_members{instance="a",group="retired"}
        values: 0x30
      - series: kdoctor_group_lag_seconds{instance="a",group="retired"}
        values: 90000x30
      - series: kdoctor_group_loss_seconds{instance="a",group="retired"}
        values: 60x30
    alert_rule_test:
      - eval_time: 10m
        alertname: KafkaConsumerGroupWillLoseRecords
      - eval_time: 20m
        alertname: KafkaConsumerGroupWillLoseRecords
        exp_alerts:
          - exp_labels: {instance: a, group: orders, severity: warning}
            exp_annotations: {summary: orders starts to lose unread records in 50m 0s}
      - eval_time: 20m
        alertname: KafkaConsumerGroupBehind
      - eval_time: 30m
        alertname: KafkaConsumerGroupBehind
        exp_alerts:
          - exp_labels: {instance: a, group: orders, severity: warning}
            exp_annotations: {summary: orders is 30m 0s behind}

  - name: a warning or a lack of evidence alerts only once it has lasted
    interval: 1m
    input_series:
      - series: kdoctor_up{instance="a"}
        values: 1x20
      - series: kdoctor_group_findings{group="orders",rule="lag/growing",severity="warning",symptom="false",excused="false"}
        values: 1x20
      - series: kdoctor_group_verdict{instance="a",group="audit",verdict="inconclusive"}
        values: 1x20
    alert_rule_test:
      - eval_time: 10m
        alertname: KafkaConsumerGroupWarning
      - eval_time: 10m
        alertname: KafkaConsumerGroupNotJudged
      - eval_time: 16m
        alertname: KafkaConsumerGroupWarning
        exp_alerts:
          - exp_labels: {group: orders, rule: lag/growing, severity: warning, symptom: "false", excused: "false"}
            exp_annotations:
              summary: "orders: lag/growing"
              description: kdoctor check names the member and the fix; kdoctor explain lag/growing gives the background.
              report_url: ""
              runbook_url: ""
      - eval_time: 16m
        alertname: KafkaConsumerGroupNotJudged
        exp_alerts:
          - exp_labels: {instance: a, group: audit, verdict: inconclusive, severity: warning}
            exp_annotations: {summary: "audit: kdoctor lacks the evidence for a verdict"}
