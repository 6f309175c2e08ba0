description: A customer who asks for a person gets one.
turns:
  - user: I want to speak to a person
    expect:
      state: ESCALATED
