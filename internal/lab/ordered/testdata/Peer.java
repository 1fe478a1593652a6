import io.confluent.parallelconsumer.ParallelConsumerOptions;
import io.confluent.parallelconsumer.ParallelStreamProcessor;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicLongArray;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/**
 * Runs Confluent's Parallel Consumer, in key order, once for each line of standard input. One JVM
 * serves all runs, so that the later ones are warm.
 *
 * <p>Argument: the bootstrap servers. Input: TOPIC RECORDS CONCURRENCY HANDLER_MILLIS BUFFER
 * MAX_POLL_RECORDS. Output, in nanoseconds: the time from the first record's start to the last
 * one's end, the handlers' total time, and the busiest key's.
 */
public final class Peer {
  private static final int MAX_KEYS = 10_000;

  public static void main(String[] args) throws Exception {
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    for (String line = input.readLine(); line != null; line = input.readLine()) {
      String[] f = line.split(" ");
      System.out.println(run(args[0], f[0], Long.parseLong(f[1]), Integer.parseInt(f[2]),
          Long.parseLong(f[3]), Integer.parseInt(f[4]), Integer.parseInt(f[5])));
    }
    Runtime.getRuntime().halt(0);
  }

  private static String run(String servers, String topic, long records, int concurrency,
      long handlerMillis, int buffer, int maxPollRecords) throws Exception {
    Map<String, Object> settings = Map.of(
        "bootstrap.servers", servers,
        "group.id", UUID.randomUUID().toString(),
        "auto.offset.reset", "earliest",
        "enable.auto.commit", false,
        "max.poll.records", maxPollRecords,
        "fetch.max.wait.ms", 100,
        "receive.buffer.bytes", -1);
    ParallelStreamProcessor<byte[], byte[]> processor = ParallelStreamProcessor.createEosStreamProcessor(
        ParallelConsumerOptions.<byte[], byte[]>builder()
            .consumer(new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer()))
            .ordering(ParallelConsumerOptions.ProcessingOrder.KEY)
            .maxConcurrency(concurrency)
            .messageBufferSize(buffer)
            .build());

    AtomicLong handled = new AtomicLong();
    AtomicLong began = new AtomicLong();
    AtomicLong ended = new AtomicLong();
    AtomicLongArray byKey = new AtomicLongArray(MAX_KEYS);
    CountDownLatch done = new CountDownLatch(1);
    processor.subscribe(List.of(topic));
    processor.poll(context -> {
      if (began.get() == 0) {
        began.compareAndSet(0, System.nanoTime());
      }
      if (handlerMillis > 0) {
        long start = System.nanoTime();
        sleep(handlerMillis);
        byKey.addAndGet(Integer.parseInt(new String(context.key())), System.nanoTime() - start);
      }
      if (handled.incrementAndGet() == records) {
        ended.set(System.nanoTime());
        done.countDown();
      }
    });
    done.await();
    processor.close();

    long total = 0;
    long busiest = 0;
    for (int key = 0; key < MAX_KEYS; key++) {
      total += byKey.get(key);
      busiest = Math.max(busiest, byKey.get(key));
    }
    return (ended.get() - began.get()) + " " + total + " " + busiest;
  }

  private static void sleep(long millis) {
    try {
      Thread.sleep(millis);
    } catch (InterruptedException e) {
      throw new IllegalStateException(e);
    }
  }
}
