package capture

import (
	"github.com/kdoctor/kdoctor/internal/lab"
	"github.com/kdoctor/kdoctor/internal/lab/member"
)

var cooperative = member.Spec{Assignors: []string{"cooperative-sticky"}}

// classicPlays are by group, and run on every broker.
var classicPlays = map[string]func(*stage){
	"order_group": func(s *stage) { lifeCycle(s, member.Spring, member.Spec{}) },
	"java":        func(s *stage) { lifeCycle(s, member.Java, member.Spec{}) },
	"librdkafka":  func(s *stage) { lifeCycle(s, member.Librdkafka, member.Spec{}) },
	"static":      func(s *stage) { staticLifeCycle(s, member.Java, nil) },
	"cooperative": func(s *stage) {
		s.start(member.Java, cooperative)
		s.settle(1)
		s.start(member.OldJava, cooperative)
		s.start(member.Librdkafka, cooperative)
		s.settle(3)
	},
	"refusals": func(s *stage) {
		s.start(member.Librdkafka, member.Spec{})
		s.settle(1)
		for _, client := range []member.Client{member.Java, member.OldJava, member.Librdkafka} {
			s.stop(s.start(client, cooperative))
			s.stop(s.start(client, member.Spec{Properties: lab.Properties{"session.timeout.ms": "4000"}}))
		}
	},
	"transactional": func(s *stage) {
		s.start(member.Java, member.Spec{Style: member.CommitInTransaction})
		s.settle(1)
		s.settle(1)
	},
}

var kip848 = lab.Properties{"group.protocol": "consumer"}

// modernPlays need KIP-848.
var modernPlays = map[string]func(*stage){
	"kip848":            func(s *stage) { lifeCycle(s, member.Java, member.Spec{Properties: kip848}) },
	"kip848-librdkafka": func(s *stage) { lifeCycle(s, member.Librdkafka, member.Spec{Properties: kip848}) },
	"kip848-static":     func(s *stage) { staticLifeCycle(s, member.Java, kip848) },
	"kip848-migration": func(s *stage) {
		s.start(member.Java, member.Spec{})
		s.settle(1)
		s.start(member.Java, member.Spec{Properties: kip848.With(lab.Properties{"session.timeout.ms": "7000"})})
		modern := s.start(member.Java, member.Spec{Properties: kip848})
		s.settle(2)
		s.stop(modern)
		s.settle(1)
	},
}

// lifeCycle has joins, a clean leave, a poll timeout with a return, and a session timeout.
func lifeCycle(s *stage, client member.Client, spec member.Spec) {
	s.start(client, spec)
	s.settle(1)
	second := s.startOn(member.NewDriver(s.t, s.cluster, client), spec)
	s.settle(2)
	spec.Properties = spec.Properties.With(lab.Properties{"max.poll.interval.ms": "11000"})
	third := s.start(client, spec)
	s.settle(3)
	s.stop(third)
	s.settle(2)
	s.overrun(second, 2)
	s.crash(second)
	s.settle(1)
}

// staticLifeCycle has a restart under the same instance id, a poll timeout, and a duplicate id.
func staticLifeCycle(s *stage, client member.Client, properties lab.Properties) {
	instance := func(id string) member.Spec {
		return member.Spec{Properties: properties.With(lab.Properties{"group.instance.id": id})}
	}
	s.start(client, instance("pod-a"))
	second := s.start(client, instance("pod-b"))
	s.settle(2)
	s.stop(second)
	second = s.start(client, instance("pod-b"))
	s.settle(2)
	s.overrun(second, 2)
	duplicate := s.start(client, instance("pod-b"))
	lab.WaitFor(s.t, "one of the two to be fenced", func() bool {
		return len(second.Events(member.Ended))+len(duplicate.Events(member.Ended)) > 0
	})
	s.settle(2)
}
