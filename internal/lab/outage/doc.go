// Package outage measures how often kdoctor is right when the fault is a broker's, or one that many groups
// share. It stages such faults, and what only looks like them, on three real brokers.
package outage
