import java.io.FileReader;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.LongDeserializer;
import org.apache.kafka.common.serialization.LongSerializer;

/**
 * Adds one member to a settled group and prints, for each partition, "TOPIC kept|moved|slow MILLIS":
 * the longest that a record waited between being sent and being polled. "slow" marks the partitions
 * that the slow member held before or after.
 *
 * <p>Arguments: a consumer properties file, then a topic for each trial. A trial has its own group.
 */
public final class ScaleOut {
  private static final long RECORD_EVERY_NANOS = 5_000_000;
  /** Trials start this far apart, so that their rebalances do not compete for the processor. */
  private static final long STAGGER_MILLIS = 700;
  /** Each trial adds its member this much later in the others' heartbeat interval. */
  private static final long PHASE_MILLIS = 1300;
  private static final int NOBODY = -1;
  private static final int PARTITIONS = Integer.getInteger("partitions");
  private static final int MEMBERS = Integer.getInteger("members");
  /** How long member 0 takes over each batch. */
  private static final int SLOW_MILLIS = Integer.getInteger("slow");
  private static final boolean STATIC = Boolean.getBoolean("static");

  private final Properties config;
  private final String topic;
  private final int[] owner = new int[PARTITIONS];
  private final long[] newestSent = new long[PARTITIONS];
  private final long[] worstWait = new long[PARTITIONS];
  private long lastChange = System.nanoTime();

  private ScaleOut(Properties config, String topic) {
    this.config = config;
    this.topic = topic;
    Arrays.fill(owner, NOBODY);
    Arrays.fill(newestSent, lastChange);
  }

  public static void main(String[] args) throws Exception {
    Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> {
      failure.printStackTrace();
      Runtime.getRuntime().halt(1);
    });
    Properties config = new Properties();
    config.load(new FileReader(args[0]));
    List<Thread> trials = new ArrayList<>();
    for (int i = 1; i < args.length; i++) {
      ScaleOut trial = new ScaleOut(config, args[i]);
      long delay = i * PHASE_MILLIS;
      trials.add(spawn(() -> trial.run(delay)));
      sleep(STAGGER_MILLIS);
    }
    for (Thread trial : trials) {
      trial.join();
    }
    Runtime.getRuntime().halt(0);
  }

  private void run(long delayMillis) {
    spawn(this::produce);
    for (int i = 0; i < MEMBERS; i++) {
      int member = i;
      spawn(() -> consume(member));
    }
    awaitSettled(MEMBERS);
    sleep(delayMillis);
    int[] before;
    synchronized (this) {
      before = owner.clone();
      Arrays.fill(worstWait, 0);
    }
    spawn(() -> consume(MEMBERS));
    awaitSettled(MEMBERS + 1);
    synchronized (this) {
      for (int p = 0; p < PARTITIONS; p++) {
        boolean slow = SLOW_MILLIS > 0 && (before[p] == 0 || owner[p] == 0);
        String fate = slow ? "slow" : before[p] == owner[p] ? "kept" : "moved";
        System.out.println(topic + " " + fate + " " + TimeUnit.NANOSECONDS.toMillis(worstWait[p]));
      }
    }
  }

  private void produce() {
    Map<String, Object> settings = Map.of("bootstrap.servers", config.get("bootstrap.servers"), "linger.ms", 0);
    KafkaProducer<Long, Long> producer = new KafkaProducer<>(settings, new LongSerializer(), new LongSerializer());
    producer.partitionsFor(topic);
    long due = System.nanoTime();
    for (int n = 0; ; n++) {
      producer.send(new ProducerRecord<>(topic, n % PARTITIONS, null, System.nanoTime()));
      due += RECORD_EVERY_NANOS;
      LockSupport.parkNanos(due - System.nanoTime());
    }
  }

  private void consume(int member) {
    Properties settings = new Properties();
    settings.putAll(config);
    settings.put("group.id", topic);
    if (STATIC) {
      settings.put("group.instance.id", "instance-" + member);
    }
    KafkaConsumer<Long, Long> consumer = new KafkaConsumer<>(settings, new LongDeserializer(), new LongDeserializer());
    consumer.subscribe(List.of(topic), new ConsumerRebalanceListener() {
      @Override public void onPartitionsAssigned(Collection<TopicPartition> partitions) { own(partitions, member); }
      @Override public void onPartitionsRevoked(Collection<TopicPartition> partitions) { own(partitions, NOBODY); }
    });
    while (true) {
      ConsumerRecords<Long, Long> records = consumer.poll(Duration.ofMillis(100));
      records.forEach(this::polled);
      if (member == 0 && !records.isEmpty()) {
        sleep(SLOW_MILLIS);
      }
    }
  }

  private synchronized void own(Collection<TopicPartition> partitions, int member) {
    for (TopicPartition partition : partitions) {
      owner[partition.partition()] = member;
      lastChange = System.nanoTime();
    }
  }

  private synchronized void polled(ConsumerRecord<Long, Long> record) {
    int p = record.partition();
    if (record.value() - newestSent[p] > 0) { // a repeat has waited for nothing
      newestSent[p] = record.value();
      worstWait[p] = Math.max(worstWait[p], System.nanoTime() - record.value());
    }
  }

  private void awaitSettled(int members) {
    while (!settled(members)) {
      sleep(20);
    }
  }

  /** The partitions are spread evenly, and each has delivered a record sent since the last change. */
  private synchronized boolean settled(int members) {
    int[] held = new int[members];
    for (int p = 0; p < PARTITIONS; p++) {
      if (owner[p] == NOBODY || newestSent[p] - lastChange < 0) {
        return false;
      }
      held[owner[p]]++;
    }
    Arrays.sort(held);
    return held[members - 1] - held[0] <= 1;
  }

  private static Thread spawn(Runnable work) {
    Thread thread = new Thread(work);
    thread.start();
    return thread;
  }

  private static void sleep(long millis) {
    try {
      Thread.sleep(millis);
    } catch (InterruptedException e) {
      throw new IllegalStateException(e);
    }
  }
}
