"""What a process writes to its log."""

import json
import subprocess
import sys

from tests.support.journals import CARD


def test_logs_mask_cards_and_leave_out_what_errors_quote(tmp_path):
    program = """if True:
        import logging, sys
        from playcall.core.logs import configure_logging, log
        configure_logging()
        log.info("turn answered", conversation=sys.argv[1])
        try:
            int(sys.argv[2])
        except ValueError:
            log.exception("tool broke")
            logging.getLogger("temporalio").warning("failed on %s", sys.argv[1], exc_info=True)
    """
    logged = subprocess.run(
        [sys.executable, "-c", program, CARD, "zq7351"], capture_output=True, text=True
    ).stderr
    answered, failed, foreign = map(json.loads, logged.splitlines())
    assert (answered["conversation"], foreign["event"]) == ("⟦card⟧", "failed on ⟦card⟧")
    assert "line 7" in failed["exception"] and "ValueError" in foreign["exception"]
    assert "zq7351" not in logged
