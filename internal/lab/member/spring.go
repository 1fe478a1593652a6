package member

// Fail throws from the listener, so that the container seeks back, waits a second and polls again. Spring only.
const Fail Answer = "fail"
