quiet_after: 18250d
