goal: Hand the customer to a person.
steps: |
  - Finish as ESCALATED, with a summary of what the customer needs.
examples:
  - name: asked for
    selection: always
    input_summary: "The customer said: Let me talk to a human"
    output_summary: The customer asked for a person.
    state: ESCALATED
  - name: a complaint
    selection: always
    input_summary: "The customer said: Your driver was rude, who can I complain to?"
    output_summary: The customer wants to complain about a driver.
    state: ESCALATED
