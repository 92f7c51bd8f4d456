"""A state that opens on a weighted score, for a dependency whose timeouts hurt more than its errors."""

import time

from libbreaker import Breaker


class ScoredState:
    LIMIT, REST_SECONDS = 10, 30

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.score, self.next_check = 0, 0.0

    def is_closed(self) -> bool:
        return self.score < self.LIMIT

    def is_opened(self) -> bool:
        return not self.is_closed()

    def can_perform_health_check(self) -> bool:
        return time.monotonic() >= self.next_check

    def get_summary(self) -> str:
        return f"score {self.score} of {self.LIMIT}"

    def track_request_start(self) -> bool:
        """The token says whether the call is a health check."""
        self.next_check = time.monotonic() + self.REST_SECONDS
        return self.is_opened()

    def track_request_success(self, is_check: bool) -> None:
        if is_check:
            self.reset()
        elif self.is_closed():
            self.score = max(0, self.score - 1)

    def track_request_failure(self, is_check: bool, error: BaseException | None) -> None:
        self.score += 5 if isinstance(error, TimeoutError) else 1

    def track_request_ignored(self, is_check: bool) -> None:
        pass

    def track_request_fallback(self, error: BaseException | None) -> None:
        pass


search = Breaker("search", state=ScoredState())


@search.wrap(fallback=lambda error: type(error).__name__)
def query(error: Exception) -> str:
    raise error


for error in ValueError(), TimeoutError(), TimeoutError(), ValueError():
    print(query(error), search.state, search.summary())
