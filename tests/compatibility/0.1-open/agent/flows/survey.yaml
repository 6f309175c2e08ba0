form:
  stars:
    entity: sys.number
    ask:
      say: How many stars?
routes:
- when: $page.params.status = FINAL
  say: Thanks.
  end_flow: OK
