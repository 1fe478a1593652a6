package rules

import (
	"cmp"
	"fmt"
	"time"

	"github.com/kdoctor/kdoctor/measure"
	"github.com/kdoctor/kdoctor/snapshot"
)

// This file advises on the timeouts that the broker keeps for a KIP-848, share or streams group.

// groupBounds are Kafka's defaults for what a group may be given, by the client's name for the setting.
var groupBounds = map[string]snapshot.Range{
	snapshot.KeySession:   {Least: 45 * time.Second, Most: time.Minute},
	snapshot.KeyHeartbeat: {Least: 5 * time.Second, Most: 15 * time.Second},
}

// groupSetting is the session timeout or the heartbeat interval as a setting of the group.
type groupSetting struct {
	// protocol is "consumer", "share" or "streams", and key the client's name for the setting.
	protocol, key string
	snapshot.Range
	// read says that the range is the broker's own, and not Kafka's default.
	read bool
}

func (in Input) groupSetting(key string) groupSetting {
	setting := groupSetting{protocol: string(measure.Consumer), key: key, Range: groupBounds[key]}
	if in.hasOwnTools() {
		setting.protocol = string(in.Kind)
		return setting
	}
	own := in.Snapshot.Cluster.Settings.ConsumerSessionRange
	if key == snapshot.KeyHeartbeat {
		own = in.Snapshot.Cluster.Settings.ConsumerHeartbeatRange
	}
	setting.Range, setting.read = cmp.Or(own, setting.Range), own.Most > 0
	return setting
}

func (s groupSetting) name() string { return s.protocol + "." + s.key }

func (s groupSetting) nearest(wanted time.Duration) time.Duration {
	return min(max(wanted, s.Least), s.Most)
}

func (in Input) setOnGroup(s groupSetting, value time.Duration) string {
	return in.alterConfig("groups", in.Name, fmt.Sprint(s.name(), "=", value.Milliseconds()))
}

// adviseKeepingOnGroup says whether and how a value that a KIP-848 client refuses can be kept. 0 is one that the files leave open.
func (in Input) adviseKeepingOnGroup(f *Finding, key string, value time.Duration) {
	s := in.groupSetting(key)
	switch allowed := s.nearest(value) == value; {
	case value == 0, allowed && in.Name == "":
		f.advise("To keep a value from %d to %d, set %s on the group with kafka-configs.", s.Least.Milliseconds(), s.Most.Milliseconds(), s.name())
	case !allowed:
		broker := "a broker on default settings"
		if s.read {
			broker = "this broker"
		}
		f.advise("The value cannot be kept: it is now the group's setting %s, for which %s takes only %d to %d. To widen that, change group.%s.min.%s or group.%[5]s.max.%[6]s and restart the brokers.",
			s.name(), broker, s.Least.Milliseconds(), s.Most.Milliseconds(), s.protocol, key)
	default:
		f.advise("To keep the value, set it on the group.")
		f.run(in.setOnGroup(s, value))
	}
}

// adviseShorterGroupSession says how to lower a session timeout that the broker sets.
func (in Input) adviseShorterGroupSession(f *Finding, session time.Duration) {
	s := in.groupSetting(snapshot.KeySession)
	if better := s.nearest(usualSession); better < session {
		f.advise("Set %s to %d on the group. Nothing needs a restart.", s.name(), better.Milliseconds())
		f.run(in.setOnGroup(s, better))
		return
	}
	f.advise("The brokers allow the group no less. Lower their group.%s.min.session.timeout.ms and group.%[1]s.session.timeout.ms, which takes a restart of each broker.", s.protocol)
}
