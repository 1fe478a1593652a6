package logs

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kdoctor/kdoctor/snapshot"
)

func TestOwnTimeBeatsTheExporters(t *testing.T) {
	cell := func(text string) string { return `"` + strings.ReplaceAll(text, `"`, `""`) + `"` }
	exporters := map[string]func(time.Time, string) string{
		"Kibana":  func(at time.Time, line string) string { return at.Format(`"Jan 2, 2006 @ 15:04:05.000",`) + cell(line) },
		"columns": func(at time.Time, line string) string { return at.Format(time.RFC3339) + ";INFO;billing;" + cell(line) },
		"two columns": func(at time.Time, line string) string {
			return cell(at.Format(time.RFC3339)) + "," + cell(at.Add(-time.Second).Format(time.RFC3339)) + "," + cell(line)
		},
		"CloudWatch": func(at time.Time, line string) string { return fmt.Sprint(at.UnixMilli(), ",", cell(line)) },
		"Loki": func(at time.Time, line string) string {
			return fmt.Sprint(at.UnixNano(), "\t", at.Format(time.RFC3339), "\t", line)
		},
		"kubectl":    func(at time.Time, line string) string { return at.Format(time.RFC3339Nano) + " " + line },
		"CRI":        func(at time.Time, line string) string { return at.Format(time.RFC3339Nano) + " stdout F " + line },
		"journalctl": func(at time.Time, line string) string { return at.Format(time.RFC3339) + " host java[81]: " + line },
		"Docker": func(at time.Time, line string) string {
			return fmt.Sprintf(`{"log":%s,"time":%q}`, quoted(line), at.Format(time.RFC3339))
		},
		"Elastic": func(at time.Time, line string) string {
			return fmt.Sprintf(`{"@timestamp":%q,"message":%s}`, at.Format(time.RFC3339), quoted(line))
		},
	}
	layouts := map[string]func(time.Time, string) string{
		"log4j": log4j,
		"Spring": func(at time.Time, text string) string {
			return at.Format("2006-01-02T15:04:05.000Z07:00") + "  INFO 1 --- " + text
		},
		"zap":        func(at time.Time, text string) string { return at.Format(time.RFC3339) + "\tINFO\t" + text },
		"Go":         func(at time.Time, text string) string { return at.Format("2006/01/02 15:04:05 ") + text },
		"librdkafka": func(at time.Time, text string) string { return fmt.Sprintf("%%4|%d.000|%s", at.Unix(), text) },
		"JSON": func(at time.Time, text string) string {
			return fmt.Sprintf(`{"@timestamp":%q,"message":%q}`, at.Format(time.RFC3339), text)
		},
	}
	shipped := start.Add(100 * time.Hour)
	for exporterName, export := range exporters {
		for layoutName, layout := range layouts {
			var lines []string
			for i, text := range []string{prefix + pollWarning, prefix + pollWarning, "handled an order", "handled an order"} {
				lines = append(lines, export(shipped.Add(time.Duration(i)*time.Second), layout(start.Add(time.Duration(i)*day), text))+"\n")
			}
			for range 2 {
				log := read(t, strings.Join(lines, ""))
				events := log.Group("billing").Of(snapshot.LogPollTimeout)
				if len(events) != 2 || events[1].At.Sub(events[0].At) != day || log.Files[0].Last.Sub(events[1].At) != 2*day {
					t.Errorf("%s around %s: the log ends at %s with the events %+v", exporterName, layoutName, log.Files[0].Last.UTC(), events)
				}
				slices.Reverse(lines)
			}
		}
	}
}

func TestTheEarlierOfTwoColumnsIsTheLines(t *testing.T) {
	written, shipped := start.Format(time.RFC3339), start.Add(99*time.Hour).Format(time.RFC3339)
	for _, layout := range []string{"%s,%s,%q", `{"@timestamp":%q,"timestamp":%q,"message":%q}`} {
		for _, times := range [][2]string{{written, shipped}, {shipped, written}} {
			line := fmt.Sprintf(layout+"\n", times[0], times[1], prefix+pollWarning)
			log := read(t, line)
			if at := log.Group("billing").Events[0].At; at != snapshot.At(start) {
				t.Errorf("the event is at %s in %s", at.UTC(), line)
			}
		}
	}
}

func TestPromptExporterGivesTheZone(t *testing.T) {
	log := read(t, start.Format(time.RFC3339Nano)+" "+log4j(start.Add(2*time.Hour), prefix+pollWarning)+"\n")
	if e := log.Group("billing").Events[0]; e.At != snapshot.At(start) || e.Zoneless {
		t.Errorf("the event is %+v, want it at %s with a zone", e, start)
	}
}

func TestTimeInAPayloadIsNotTheLines(t *testing.T) {
	for _, payload := range []string{"order placed: %s", "order at %s is in state ERROR", "row 7,%s,ERROR", `got {"message":"%s ERROR disk full"}`} {
		text := log4j(start, prefix+pollWarning) + "\n" + log4j(start.Add(time.Minute), fmt.Sprintf(payload, start.Add(-99*time.Hour).Format(time.RFC3339))) + "\n"
		log := read(t, text)
		if at := log.Group("billing").Events[0].At; at != snapshot.At(start) || log.Files[0].Last.Sub(at) != time.Minute {
			t.Errorf("the event is at %s and the end at %s in\n%s", at.UTC(), log.Files[0].Last.UTC(), text)
		}
	}
}
