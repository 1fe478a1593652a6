// Package lab runs real Apache Kafka and real clients on loopback, so that tests can hold the
// built kdoctor binary against them.
//
// Everything takes a testing.TB, fails the test when it cannot do its job, and is stopped by the
// test's cleanup. To share a cluster, start it in a parent test and use it in parallel subtests.
//
//	cluster := lab.Start(t, lab.Options{Version: lab.Oldest})
//	cluster.CreateTopic(t, "orders", 8, nil)
//	cluster.Produce(t, lab.Traffic{Topic: "orders", PerSecond: 50})
//	result := cluster.Check(t, "--group", "billing")
//
// Jars, Python packages and npm packages are installed on first use into the kdoctor-lab folder
// of the user's cache directory. Package member drives consumers of every supported client.
package lab
