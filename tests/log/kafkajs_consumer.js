// Prints a topic's first values as KafkaJS reads them with no plug-in. Arguments: server, topic, how many.
const { Kafka, logLevel } = require("kafkajs");

const [server, topic, count] = process.argv.slice(2);
const consumer = new Kafka({ brokers: [server], logLevel: logLevel.NOTHING }).consumer({ groupId: topic + count });
let left = Number(count);

consumer.on(consumer.events.CRASH, ({ payload }) => {
  console.error(payload.error.message);
  process.exit(1);
});

async function print({ message }) {
  console.log(message.value.toString());
  if (--left === 0) process.exit(0);
}

consumer.subscribe({ topic, fromBeginning: true }).then(() => consumer.run({ eachMessage: print }));
