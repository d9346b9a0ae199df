"""Everything that goes over MQTT, as immutable records. Times are integer microseconds."""
