import java.io.IOException;
import java.nio.file.Files;
import java.util.List;
import java.util.Properties;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.errors.StreamsUncaughtExceptionHandler.StreamThreadExceptionResponse;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.ProcessorSupplier;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.processor.api.RecordMetadata;

/** A Kafka Streams application with one thread and one stateless step. */
public final class StreamsMember {
    public static void main(String[] args) throws IOException {
        Member.serve(StreamsMember::run);
    }

    private static void run(Member member) throws IOException {
        Properties settings = new Properties();
        settings.putAll(member.properties);
        settings.put("application.id", settings.remove("group.id"));
        settings.put("state.dir", Files.createTempDirectory("streams").toString());

        ProcessorSupplier<byte[], byte[], Void, Void> step = () -> new ContextualProcessor<>() {
            @Override
            public void process(Record<byte[], byte[]> record) {
                RecordMetadata from = context().recordMetadata().orElseThrow();
                member.handleUntilDone(from.topic(), from.partition(), from.offset(), record.timestamp());
            }
        };
        StreamsBuilder builder = new StreamsBuilder();
        builder.stream(member.topics, Consumed.with(Serdes.ByteArray(), Serdes.ByteArray())).process(step);

        try (KafkaStreams streams = new KafkaStreams(builder.build(), settings)) {
            streams.setStateListener((state, before) -> {
                if (state == KafkaStreams.State.RUNNING) {
                    member.onPartitionsAssigned(partitionsOf(streams));
                } else if (before == KafkaStreams.State.RUNNING) {
                    member.onPartitionsRevoked(partitionsOf(streams));
                }
            });
            streams.setUncaughtExceptionHandler(failure -> {
                member.stopped.completeExceptionally(failure);
                return StreamThreadExceptionResponse.SHUTDOWN_CLIENT;
            });
            member.report("started", "");
            streams.start();
            member.stopped.join();
        }
    }

    private static List<TopicPartition> partitionsOf(KafkaStreams streams) {
        return streams.metadataForLocalThreads().stream()
                .flatMap(thread -> thread.activeTasks().stream())
                .flatMap(task -> task.topicPartitions().stream())
                .toList();
    }
}
