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
      - eval_time: 4m
        alertname: KafkaConsumerGroupCritical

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
