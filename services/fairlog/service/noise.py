"""What the Kafka client logs, and fairlog's own commands leave out. A user's program decides that for itself."""

import logging


def silence_kafka_client() -> None:
    """It logs every retry, while fairlog reports each cause that matters once."""
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    logging.getLogger("asyncio").addFilter(_is_news)


def _is_news(record: logging.LogRecord) -> bool:
    """The client fails futures that nothing awaits, and leaves a connection that was cut short to the collector."""
    error, text = record.exc_info and record.exc_info[1], str(record.msg)
    is_handled = type(error).__module__ == "aiokafka.errors" and "never retrieved" in text
    return not is_handled and not text.startswith("Unclosed AIOKafkaConnection")
