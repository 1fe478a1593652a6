// Package output holds kdoctor's output against the programs that read it: the
// HTML report in Chromium, metrics and alert rules in promtool. It also runs
// kdoctor watch against real Kafka. The tests need chromium and promtool on PATH.
package output
