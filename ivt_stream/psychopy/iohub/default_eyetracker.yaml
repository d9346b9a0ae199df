# What the device uses where an experiment says nothing. docs/psychopy.md explains the settings.
eyetracker.hw.ivt_stream.EyeTracker:
  name: tracker
  broker:
  stream:
  monitor_event_types:
    - BinocularEyeSampleEvent
    - FixationStartEvent
    - FixationEndEvent
    - SaccadeStartEvent
    - SaccadeEndEvent
    - BlinkStartEvent
    - BlinkEndEvent
  event_buffer_length: 1024
  calibration: {}
  # Builder shows this in its list of eye trackers.
  manufacturer_name: ivt-stream
  model_name: ""
  device_number: 0
  enable: true
  save_events: true
  stream_events: true
  auto_report_events: false
