bridge:
  enabled: false
  shadow: false
