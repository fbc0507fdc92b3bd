import java.util.HashSet;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/** Writes test traffic with Kafka's own client. Arguments: brokers, topic, scenario. */
public class Produce {
  static String brokers;
  static String topic;
  static final Set<Object> inTransaction = new HashSet<>();

  public static void main(String[] args) throws Exception {
    brokers = args[0];
    topic = args[1];
    switch (args[2]) {
      case "codecs" -> codecs();
      case "compressible" -> compressible();
      case "transactions" -> transactions();
      case "crowded" -> crowded();
      case "keys" -> keys();
      default -> throw new IllegalArgumentException(args[2]);
    }
  }

  static KafkaProducer<String, String> producer(Map<String, Object> options) {
    var properties = new Properties();
    properties.put("bootstrap.servers", brokers);
    properties.put("max.request.size", 32 << 20);
    properties.putAll(options);
    return new KafkaProducer<>(properties, new StringSerializer(), new StringSerializer());
  }

  /** A partition for each codec, in batches of several compression blocks. */
  static void codecs() {
    var codecs = new String[] {"none", "gzip", "snappy", "lz4", "zstd"};
    for (int partition = 0; partition < codecs.length; partition++) {
      try (var producer = producer(Map.of("compression.type", codecs[partition], "batch.size", 400_000, "linger.ms", 1000))) {
        for (int i = 0; i < 1000; i++) {
          producer.send(new ProducerRecord<>(topic, partition, codecs[partition], (i + "é ").repeat(200)));
        }
      }
    }
  }

  /** 600 messages of 1 MiB, which take a few hundred kilobytes on the broker. */
  static void compressible() {
    var value = "a".repeat(1 << 20);
    try (var producer = producer(Map.of("compression.type", "zstd"))) {
      for (int i = 0; i < 600; i++) producer.send(new ProducerRecord<>(topic, i % 4, null, value));
    }
  }

  /** One batch of 200,000 messages. */
  static void crowded() {
    var options = Map.<String, Object>of("compression.type", "gzip", "batch.size", 4 << 20, "linger.ms", 60_000);
    try (var producer = producer(options)) {
      for (int i = 0; i < 200_000; i++) producer.send(new ProducerRecord<>(topic, "x"));
    }
  }

  /** Offsets 0 to 12, of which 0, 6 and 9 are committed. The aborted transactions end in the reverse of their order. */
  static void transactions() throws Exception {
    try (var a = transactional("a"); var b = transactional("b"); var c = transactional("c")) {
      send(c, "committed 1");
      send(a, "aborted");
      send(b, "aborted");
      send(a, "aborted");
      end(b, false);
      end(a, false);
      send(c, "committed 2");
      send(b, "aborted");
      end(c, true);
      send(a, "committed 3");
      end(a, true);
      send(b, "aborted");
      end(b, false);
    }
  }

  static KafkaProducer<String, String> transactional(String name) {
    var producer = producer(Map.of("transactional.id", topic + name));
    producer.initTransactions();
    return producer;
  }

  static void send(KafkaProducer<String, String> producer, String value) throws Exception {
    if (inTransaction.add(producer)) producer.beginTransaction();
    producer.send(new ProducerRecord<>(topic, value)).get();
  }

  static void end(KafkaProducer<String, String> producer, boolean commit) throws Exception {
    if (commit) producer.commitTransaction();
    else producer.abortTransaction();
    // The marker is written after the call returns.
    Thread.sleep(500);
    inTransaction.remove(producer);
  }

  static void keys() {
    try (var producer = producer(Map.of())) {
      for (int i = 0; i < 100; i++) producer.send(new ProducerRecord<>(topic, "séssion-" + i, "java"));
    }
  }
}
