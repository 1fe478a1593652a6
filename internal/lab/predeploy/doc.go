// Package predeploy holds the pre-deploy gate against the real thing: its config
// readers against Java's and Spring's, and its predictions against what real clients
// and a real broker then do.
package predeploy
