"""A cause: what the random kernels that fail for one fault of a driver have in common."""

from dataclasses import dataclass

# Of the traits that either of two reduced kernels has, the share that both must have. Where the
# compiler has the same complaint of both, it is enough that one has all the traits of the other.
_LEAST_SHARE, _WITH_A_COMPLAINT = 0.6, 0.4


@dataclass(frozen=True)
class Cause:
    name: str
    # Those of its reduced kernel, such as "barrier_in_loop".
    traits: tuple[str, ...]
    symptom: str = ""
    # What the compiler said, if it gave up.
    complaint: str = ""

    def likeness(self, other: "Cause") -> float:
        """From 0, if they are not taken for the same, to 1."""
        own, theirs = set(self.traits), set(other.traits)
        share = len(own & theirs) / len(own | theirs) if own | theirs else 1
        if (self.symptom, self.complaint) != (other.symptom, other.complaint):
            return 0
        if self.complaint and own & theirs and (own <= theirs or theirs <= own):
            return max(share, _WITH_A_COMPLAINT)
        return share if share >= _LEAST_SHARE else 0
