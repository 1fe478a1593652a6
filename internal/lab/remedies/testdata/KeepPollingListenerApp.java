import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;

@EnableAutoConfiguration
public class KeepPollingListenerApp implements KeepPollingListener.Handler {
    @Override public void handle(org.apache.kafka.clients.consumer.ConsumerRecord<String, String> record) throws Exception {
        Work.handle(record, record.value());
    }

    public static void main(String[] args) {
        SpringApplication.run(new Class<?>[] {KeepPollingListenerApp.class, KeepPollingListener.class}, args);
    }
}
