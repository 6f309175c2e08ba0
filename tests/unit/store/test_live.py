"""What a reader of live events gets when it is behind."""

from playcall.store.live import MAX_BACKLOG, Live, LiveEvent


def piece(text, type="token", turn="t", attempt=1, **more):
    return LiveEvent(type=type, turn=turn, data={"text": text, "attempt": attempt, **more})


def read_late(*sent):
    live = Live()
    with live.subscribe("c") as events:
        for event in sent:
            live.publish("c", event)
        return [events.get_nowait() for _ in range(events.qsize())]


def test_waiting_pieces_are_joined_so_that_a_long_answer_loses_none():
    assert read_late(*[piece("a")] * (MAX_BACKLOG + 1)) == [piece("a" * (MAX_BACKLOG + 1))]
    assert read_late(piece("ab", offset=3), piece("c", offset=5), piece("d", offset=6)) == [
        piece("abcd", offset=3)
    ]


def test_nothing_is_joined_across_an_event_an_attempt_a_turn_or_a_gap():
    apart = [piece("a"), LiveEvent(type="discard", turn="t"), piece("b"), piece("c", attempt=2)]
    apart += [piece("d", attempt=2, turn="u"), piece("e", "chunk", offset=0), piece("g", "chunk", offset=2)]
    assert read_late(*apart) == apart


async def test_a_reader_that_keeps_up_gets_each_piece_at_once_and_leaves_others_theirs():
    live = Live()
    with live.subscribe("c") as quick, live.subscribe("c") as slow:
        for text in "ab":
            live.publish("c", piece(text))
            assert await quick.get() == piece(text)
        assert await slow.get() == piece("ab")
