asyncapi: 3.0.0
info:
  title: fairlog
  version: '1'
  description: The scheduler's topics. FAIRLOG_TOPIC_PREFIX replaces the `fairlog` in their names.
  license:
    name: Apache-2.0
defaultContentType: application/json
channels:
  events:
    address: fairlog.events
    description: What is said to the pools. Order holds within a partition.
    messages:
      Event:
        payload:
          $ref: ./event.schema.json
        bindings:
          kafka:
            key:
              type: string
              description: The pool's name.
  ledger:
    address: fairlog.ledger
    description: Each event and what it caused. Read it with read_committed.
    messages:
      Entry:
        payload:
          $ref: ./entry.schema.json
        bindings:
          kafka:
            key:
              type: string
              description: The pool's name.
        headers:
          type: object
          properties:
            fairlog-part:
              type: string
              pattern: ^[0-9]+/[0-9]+$
              description: N/COUNT, on the parts of an entry that is too large for one record. Join their bytes in order.
operations:
  receiveEvents:
    action: receive
    channel:
      $ref: '#/channels/events'
  sendEntries:
    action: send
    channel:
      $ref: '#/channels/ledger'
