# ioHub refuses an experiment whose settings do not fit these rules.
eyetracker.hw.ivt_stream.EyeTracker:
  name: &text {IOHUB_STRING: {min_length: 0}}
  broker: *text
  stream: *text
  monitor_event_types:
    IOHUB_LIST:
      valid_values:
        - BinocularEyeSampleEvent
        - MonocularEyeSampleEvent
        - FixationStartEvent
        - FixationEndEvent
        - SaccadeStartEvent
        - SaccadeEndEvent
        - BlinkStartEvent
        - BlinkEndEvent
  event_buffer_length: {IOHUB_INT: {min: 1, max: 65535}}
  enable: IOHUB_BOOL
  save_events: IOHUB_BOOL
  stream_events: IOHUB_BOOL
  auto_report_events: IOHUB_BOOL
  # A list without valid values lets anything pass.
  calibration: &anything {IOHUB_LIST: {}}
  # An experiment that was written for another tracker has these. The service's settings count.
  manufacturer_name: *anything
  model_name: *anything
  serial_number: *anything
  device_number: *anything
  device_timer: *anything
  runtime_settings: *anything
