# yaml-language-server: $schema=../.schemas/playbooks.json
goal: Tell the customer where their order is.
steps: |
  - Ask for the order id if you do not have it.
  - Look the order up with ${TOOL: orders}, and say what you found.
    - If there is no such order, ask the customer to check the id.
  - If the customer asks for a person, finish as ESCALATED.
  - When the customer needs nothing more, finish as OK.
# Examples go here, or one to a file in playbooks/support/.
examples:
  - name: order found
    actions:
      - user: Where is my order?
      - agent: What is the order id?
      - user: It is B-2040
      - tool: {name: orders, action: find_order, input: {order_id: B-2040}, output: {item: lamp, status: shipped}}
      - agent: Your lamp has shipped. Is there anything else?
      - user: No, thanks
      - agent: Goodbye!
    output_summary: Told the customer that order B-2040 has shipped.
    state: OK
  - name: asks for a person
    actions:
      - user: Let me talk to a person
    output_summary: The customer asked for a person.
    state: ESCALATED
