package main

import (
	"log"
	"net"
	"os"
	"os/signal"
	"runtime/pprof"
	"sync"
	"syscall"
)

// orderListener is a handler that waits as real ones do. The tests find each line by the answer that it ends with.
type orderListener struct {
	orders  chan string
	prices  sync.Mutex
	service net.Conn
}

// waitUntil waits in the given way until release, which another goroutine runs, returns.
func waitUntil(way string, release func() string) {
	server, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	l := &orderListener{orders: make(chan string, 1)}
	if l.service, err = net.Dial("tcp", server.Addr().String()); err != nil {
		log.Fatal(err)
	}
	defer l.service.Close()
	l.orders <- "first"
	l.prices.Lock()
	go func() {
		release()
		<-l.orders
		l.prices.Unlock()
		server.Close()
	}()
	l.onMessage(way)
}

func (l *orderListener) onMessage(way string) {
	switch way {
	case "wait-queue":
		l.orders <- "order" // wait-queue
	case "wait-lock":
		l.prices.Lock() // wait-lock
	default:
		_, _ = l.service.Read(make([]byte, 1)) // wait-socket
	}
}

// dumpOnSignal writes to the log, on each SIGUSR1, what /debug/pprof/goroutine?debug=2 serves.
func dumpOnSignal() {
	asked := make(chan os.Signal, 1)
	signal.Notify(asked, syscall.SIGUSR1)
	for range asked {
		_ = pprof.Lookup("goroutine").WriteTo(os.Stderr, 2) // the test notices a dump that is missing
		log.Print("end of the dump")
	}
}
