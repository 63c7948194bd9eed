"""Join groups across their weakest border, test the joined group's borders afresh, and repeat."""

import heapq
from collections.abc import Callable, Iterable

Group = tuple[int, ...]  # of clusters, in rising order
Link = tuple[int, int]
# Among more weak borders than this, their exact order is not worth the tests that it takes.
MAX_REQUEUED = 100


class Groups:
    """Clusters, each in one group, and the joins that made the groups."""

    def __init__(self, clusters: Iterable[int]) -> None:
        self.of: dict[int, Group] = {cluster: (cluster,) for cluster in clusters}
        self.joins: list[tuple[Group, Group]] = []

    def sides(self, link: Link) -> tuple[Group, Group]:
        one, other = self.of[link[0]], self.of[link[1]]
        return (one, other) if one < other else (other, one)

    def apart(self, link: Link) -> bool:
        return self.of[link[0]] is not self.of[link[1]]

    def join(self, link: Link) -> None:
        sides = self.sides(link)
        self.joins.append(sides)
        joined = tuple(sorted(sides[0] + sides[1]))
        self.of.update(dict.fromkeys(joined, joined))

    def joined_by(self, links: list[Link]) -> dict[Link, tuple[Group, Group]]:
        """For each link within a group, the sides of the join that closed it."""
        closed: dict[Link, tuple[Group, Group]] = {}
        waiting = [link for link in links if not self.apart(link)]
        for sides in self.joins:
            joined = {*sides[0], *sides[1]}
            closed |= {link: sides for link in waiting if link[0] in joined and link[1] in joined}
            waiting = [link for link in waiting if link not in closed]
        return closed

    def join_weakest(self, links: list[Link], strength: Callable[[Link], float | None]) -> None:
        """`strength` is that of the border between the link's present groups, or None if it holds.

        A border is tested again only when its turn comes, which keeps the tests about as few as the links.
        """
        while queue := [(found, link) for link in links if self.apart(link) and (found := strength(link)) is not None]:
            heapq.heapify(queue)
            while queue:
                earlier, link = heapq.heappop(queue)
                if not self.apart(link) or (found := strength(link)) is None:
                    continue
                if found > earlier and queue and found > queue[0][0] and len(queue) < MAX_REQUEUED:
                    heapq.heappush(queue, (found, link))
                else:
                    self.join(link)
