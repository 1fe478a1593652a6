import java.util.*;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.common.header.Header;
import org.springframework.context.SmartLifecycle;
import org.springframework.core.env.Environment;
import org.springframework.kafka.config.ConcurrentKafkaListenerContainerFactory;
import org.springframework.stereotype.Component;

/**
 * Replaces your @KafkaListener: move its body into a Handler bean, and set app.topics and app.group-id.
 * The group must be the one that the listener had, since another group starts from other offsets.
 */
@Component
public class KeepPollingListener implements SmartLifecycle {
    /** Write the types that your deserializers give. */
    public interface Handler { void handle(ConsumerRecord<String, String> record) throws Exception; }

    private static final System.Logger LOG = System.getLogger("KeepPollingListener");

    private final ConcurrentKafkaListenerContainerFactory<?, ?> factory;
    private final String group;
    private final List<String> topics;
    private final Handler handler;
    private volatile KeepPolling<String, String> loop;
    private volatile boolean running;
    private Thread thread;

    /** With several container factories, name the listener's own with @Qualifier. */
    public KeepPollingListener(ConcurrentKafkaListenerContainerFactory<?, ?> factory, Environment settings, Handler handler) {
        this.factory = factory;
        this.group = settings.getRequiredProperty("app.group-id");
        this.topics = List.of(settings.getRequiredProperty("app.topics", String[].class));
        this.handler = handler;
    }

    /** It starts no container, whose error handler or filter could commit past records that still wait. */
    @SuppressWarnings("unchecked")
    private KeepPolling<String, String> newLoop() {
        return new KeepPolling<>(Map.of(), required -> {
            Properties overrides = new Properties();
            overrides.putAll(factory.getContainerProperties().getKafkaConsumerProperties());
            overrides.putAll(required);
            return (Consumer<String, String>) factory.getConsumerFactory().createConsumer(group, null, null, overrides);
        }, this::handle);
    }

    private void handle(ConsumerRecord<String, String> record) throws Exception {
        // An ErrorHandlingDeserializer gives null for what it cannot read, which must not pass for a tombstone.
        for (Header header : record.headers()) {
            boolean unread = header.key().startsWith("springDeserializerException") && (record.key() == null || record.value() == null);
            if (unread) throw new IllegalStateException("The record cannot be deserialized");
        }
        handler.handle(record);
    }

    private void consume() {
        while (running) {
            try {
                if (loop == null) loop = newLoop();
                if (!running) loop.stop();
                loop.run(topics);
            } catch (RuntimeException e) {
                LOG.log(System.Logger.Level.ERROR, "The consumer failed, and starts again from its commits in 10 s", e);
                if (running) LockSupport.parkNanos(TimeUnit.SECONDS.toNanos(10));
            }
            loop = null;
        }
    }

    @Override public void start() {
        loop = newLoop(); // here, so that wrong settings stop the application
        running = true;
        thread = new Thread(this::consume, "keep-polling");
        thread.start();
    }

    @Override public void stop() {
        running = false;
        Optional.ofNullable(loop).ifPresent(KeepPolling::stop);
        LockSupport.unpark(thread);
        try {
            thread.join();
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    @Override public boolean isRunning() { return running; }
}
