import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.kafka.annotation.KafkaListener;

@EnableAutoConfiguration
public class DeadLetterConfigApp {
    @KafkaListener(topics = "${app.topics}", groupId = "${app.group-id}")
    public void listen(ConsumerRecord<String, ?> record) throws Exception {
        Work.handle(record, record.value().toString());
    }

    public static void main(String[] args) {
        SpringApplication.run(new Class<?>[] {DeadLetterConfigApp.class, DeadLetterConfig.class}, args);
    }
}
