"""Is this simulator, or this result, as accurate as its dtype promises?"""

from qnumcheck.verification.assertions import assert_matches
from qnumcheck.verification.chains.assertion import assert_chains_match
from qnumcheck.verification.comparison import Outcome
from qnumcheck.verification.result import Verification
from qnumcheck.verification.simulators import verify

__all__ = ["Outcome", "Verification", "assert_chains_match", "assert_matches", "verify"]
