package threads

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/kdoctor/kdoctor/clients"
	"github.com/kdoctor/kdoctor/snapshot"
)

// owner is whose code a frame is.
type owner int

const (
	application owner = iota
	// public is a runtime or a well-known library, whose names give nothing away.
	public
	// dependency is any other library.
	dependency
	// generated is a proxy or a lambda's class, which has no source.
	generated
)

// language is how the frames of one runtime are read.
type language struct {
	ownerOf func(frame) owner
	// short gives a function the name by which a person knows it.
	short func(frame) string
	// waits are tried in order on the frames above the application's, and on the thread's state in brackets.
	waits []waitMarks
	// idle marks the waits of a thread that has nothing to do, and servers a thread that serves requests.
	idle, servers []string
}

// waitMarks are parts of function names.
type waitMarks struct {
	wait  snapshot.Wait
	parts []string
}

var languages = map[clients.Runtime]language{
	clients.JVM: {
		ownerOf: jvmOwner,
		short: func(f frame) string {
			method := strings.LastIndexByte(f.function, '.')
			return f.function[strings.LastIndexByte(f.function[:max(0, method)], '.')+1:]
		},
		waits: []waitMarks{
			{snapshot.WaitLock, []string{"[BLOCKED]"}},
			{snapshot.WaitSocket, []string{"SocketInputStream.", "SocketOutputStream.", "NioSocketImpl.", "SocketChannelImpl.", "Socket.connect", "AddressImpl.lookup", "HttpClientImpl.send"}},
			{snapshot.WaitPool, []string{
				"HikariPool.getConnection", "ObjectPool.borrowObject", "ConnectionPool.borrowConnection", "BasicResourcePool.awaitAvailable", "DruidDataSource.getConnection",
				"ConnPool.getPoolEntryBlocking", "PoolingHttpClientConnectionManager", "ConcurrentPool.get", "agroal.pool.ConnectionPool.",
			}},
			{snapshot.WaitQueue, []string{"Queue.put", "Queue.offer", "Deque.put", "Deque.offer", "LinkedTransferQueue.transfer", "ProducerSequencer.next", "BufferPool.allocate"}},
			{snapshot.WaitPermit, []string{"Semaphore.acquire", "Semaphore.tryAcquire"}},
			{snapshot.WaitLock, []string{"Lock.lock", "Lock.tryLock", "StampedLock."}},
			{snapshot.WaitResult, []string{"Future.get", "Future.join", "FutureTask.get", "ForkJoinTask.", "CountDownLatch.await", "Subscriber.blockingGet", "Thread.join", "BlockingCoroutine.joinBlocking"}},
			{snapshot.WaitSleep, []string{"Thread.sleep"}},
		},
		idle:    []string{"Queue.take", "Queue.poll", "Deque.take", "Deque.poll", ".accept", "FileInputStream.read"},
		servers: []string{"org.apache.catalina.", "org.eclipse.jetty.server.", "io.undertow.server.", "io.grpc.internal.ServerImpl"},
	},
	clients.Go: {
		ownerOf: goOwner,
		short:   func(f frame) string { return inlinedCallers.ReplaceAllString(path.Base(f.function), "$1$2") },
		waits: []waitMarks{
			{snapshot.WaitQueue, []string{"[chan send"}},
			{snapshot.WaitLock, []string{"Mutex).Lock", "Mutex).RLock"}},
			{snapshot.WaitSocket, []string{"[IO wait", "net/http.(*persistConn).roundTrip", "net/http.(*Transport).getConn", "ClientConn).roundTrip", "ClientConn).RoundTrip", "Stream).waitOnHeader"}},
			{snapshot.WaitPool, []string{"database/sql.(*DB).conn", "pgxpool.(*Pool).Acquire", "ConnPool).waitTurn"}},
			{snapshot.WaitPermit, []string{"semaphore.(*Weighted).Acquire"}},
			{snapshot.WaitResult, []string{"WaitGroup).Wait", ").ProduceSync"}},
			{snapshot.WaitSleep, []string{"[sleep"}},
		},
		idle:    []string{").Accept", "os.(*File).Read", "runtime/pprof.", "runtime.Stack", "runtime/debug.Stack", "[select (no cases)"},
		servers: []string{"net/http.(*conn).serve", "net/http.(*http2serverConn).", "grpc.(*Server).", "testing."},
	},
	clients.Python: {
		ownerOf: pythonOwner,
		short: func(f frame) string {
			_, name, _ := strings.Cut(f.function[len(f.file):], ":")
			if isNative(f) || pythonOwner(f) == application {
				return name
			}
			return strings.ReplaceAll(strings.TrimSuffix(inPackage(f.file), ".py"), "/", ".") + "." + name
		},
		waits: []waitMarks{
			{"", []string{":take_gil"}}, // it runs, in its turn
			{snapshot.WaitPool, []string{"pool/impl.py:_do_get", "connectionpool.py:_get_conn", "pool.py:getconn"}},
			{snapshot.WaitQueue, []string{"queue.py:put", "queues.py:put"}},
			{snapshot.WaitPermit, []string{"threading.py:acquire"}},
			{snapshot.WaitResult, []string{"_base.py:result", "_base.py:wait", "threading.py:join", "threading.py:wait", "queue.py:get", ":_queue_SimpleQueue_get", ":Producer_flush"}},
			{snapshot.WaitSocket, []string{"socket.py:", "ssl.py:", ":sock_", ":recv", ":__recv", ":connect", ":PQ"}},
			{snapshot.WaitLock, []string{":lock_PyThread_acquire_lock", ":rlock_acquire", ":PyThread_acquire_lock"}},
			{snapshot.WaitSleep, []string{":time_sleep", "nanosleep"}},
		},
		idle:    []string{"queue.py:get", ":_queue_SimpleQueue_get", ":accept", "socketserver.py:serve_forever", ":_io_", ":textiowrapper_", ":_Py_read"},
		servers: []string{"socketserver.py:"},
	},
}

// jvmLibraries are packages, as the starts of class names.
var jvmLibraries = strings.Fields(`java. javax. jakarta. jdk. sun. com.sun. kotlin. kotlinx. scala. groovy. clojure. org.codehaus. org.apache.
	org.springframework. org.aspectj. org.hibernate. org.jooq. org.jdbi. org.mybatis. org.eclipse. org.glassfish. org.jboss. org.slf4j. ch.qos.logback.
	org.postgresql. com.mysql. org.mariadb. oracle. com.microsoft. com.zaxxer. com.mchange. com.alibaba. com.mongodb. com.datastax. com.rabbitmq. com.lmax.
	redis.clients. io.lettuce. org.redisson. org.elasticsearch. org.opensearch. co.elastic. org.rocksdb. com.google. com.fasterxml. com.github.benmanes.
	com.amazonaws. software.amazon. com.azure. okhttp3. okio. retrofit2. feign. io.grpc. io.netty. io.undertow. io.vertx. io.quarkus. io.smallrye. io.agroal.
	io.micronaut. io.confluent. io.micrometer. io.opentelemetry. io.github.resilience4j. io.reactivex. dev.failsafe. net.jodah. reactor. akka. brave. datadog. com.newrelic.`)

func jvmOwner(f frame) owner {
	switch {
	case strings.Contains(f.function, "$$"), strings.Contains(f.function, "$Proxy"):
		return generated
	case startsWithAny(f.function, jvmLibraries):
		return public
	}
	return application
}

// goStandard has the first elements of the standard library's paths. An application's module need not have a dot in its name either.
var goStandard = strings.Fields(`archive bufio bytes compress container context crypto database encoding errors fmt hash html internal io iter log maps
	math mime net os panic reflect regexp runtime slices sort strconv strings sync syscall testing text time unique vendor`)

// inlinedCallers are what the name of a closure has between its package and the function that it stands in.
var inlinedCallers = regexp.MustCompile(`^([^.]+\.)(?:[^.]+\.)+?((?:\([^.]+\)\.)?[^.]+\.func\d+)[.\w]*$`)

func goOwner(f frame) owner {
	switch first := f.function[:strings.IndexAny(f.function+"/", "/.")]; {
	case slices.Contains(goStandard, first):
		return public
	case first != "main" && (strings.Contains(f.file, "@v") || strings.Contains(f.file, "vendor/")):
		return dependency
	}
	return application
}

// pythonLibraries are the first elements of paths, as py-spy shortens them: to the package.
var pythonLibraries = strings.Fields(`threading.py queue.py socket.py ssl.py selectors.py socketserver.py subprocess.py contextlib.py runpy.py functools.py
	asyncio concurrent multiprocessing http urllib logging json re kafka confluent_kafka aiokafka requests urllib3 httpx httpcore aiohttp grpc boto3 botocore
	sqlalchemy psycopg psycopg2 psycopg_pool pymysql pymongo redis django tenacity backoff opentelemetry ddtrace sentry_sdk click`)

func pythonOwner(f frame) owner {
	file := inPackage(f.file)
	switch first, _, _ := strings.Cut(file, "/"); {
	case strings.HasPrefix(f.file, "<frozen"), slices.Contains(pythonLibraries, first):
		return public
	case isNative(f), file != f.file:
		return dependency
	}
	return application
}

// isNative tells a frame of C, which has a library or a source file of C, from one of Python, whose script need not end in .py.
func isNative(f frame) bool {
	return f.line == 0 || slices.Contains([]string{".c", ".h", ".cc", ".cpp", ".pyx", ".rs", ".S"}, path.Ext(f.file))
}

// inPackage takes off the folder of installed packages, or of the standard library, which --full-filenames leaves on.
func inPackage(file string) string {
	if _, inside, installed := strings.Cut(file, "-packages/"); installed {
		return inside
	}
	if _, versioned, standard := strings.Cut(file, "/lib/python3"); standard {
		_, inside, _ := strings.Cut(versioned, "/")
		return inside
	}
	return file
}

func startsWithAny(text string, starts []string) bool {
	return slices.ContainsFunc(starts, func(start string) bool { return strings.HasPrefix(text, start) })
}
