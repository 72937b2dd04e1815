"""Sites and blocks, analysed only where no kept answer has the same points and settings."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from pipeline.cluster import Cluster
from pipeline.inputs.boxes import Box
from pipeline.inputs.site_list import SiteRequest
from pipeline.nightly.answers import Answers, digest_of
from pipeline.nightly.job import Job
from pipeline.results import Link, Site
from pipeline.store.archive import Archive
from pipeline.streets.site import site_window
from pipeline.streets.site_picture import SitePicture
from pipeline.streets.sites import Judged, stream_sites, with_coverage


@dataclass(frozen=True)
class Question:
    """A site or a block, the box outside which no point affects it, and its answer's key."""

    subject: Any
    window: Box
    key: str


@dataclass(frozen=True)
class Findings:
    sites: list[Site]
    links: list[Link]
    pictures: list[SitePicture | None]
    keys: list[str]


def list_questions(job: Job, archive: Archive) -> list[Question]:
    subjects: Iterable[tuple[Any, Box]]
    if job.site_list:
        requests = job.site_list.place(archive.crs, archive.bounds)
        subjects = ((request, site_window(request, archive.unit_m)) for request in requests)
    else:
        from pipeline.streets.discover import plan_blocks

        subjects = ((block, block.window(archive.unit_m)) for block in plan_blocks(archive))
    method = job.method(archive)
    questions = []
    for subject, window in subjects:
        # Skipped files change only statuses, afterwards, so they are no part of an answer's key.
        digests = [tile.digest for tile in archive.within(*window).tiles]
        questions.append(Question(subject, window, digest_of(method, subject, digests)))
    return questions


def find(job: Job, cluster: Cluster, answers: Answers, archive: Archive) -> Findings:
    """What `mcda sites` or `mcda discover` would find in `archive`."""
    questions = list_questions(job, archive)
    subjects, keys = [q.subject for q in questions], [q.key for q in questions]
    search = _find_sites if job.site_list else _find_junctions
    return search(job, archive, cluster, answers, subjects, keys)


def _find_sites(
    job: Job,
    archive: Archive,
    cluster: Cluster,
    answers: Answers,
    requests: list[SiteRequest],
    keys: list[str],
) -> Findings:
    def compute(indices: list[int]) -> Iterator[tuple[int, Judged]]:
        chosen = [requests[i] for i in indices]
        return stream_sites(archive.only(archive.tiles), chosen, job.point_filter, cluster)

    judged = answers.obtain(keys, Judged, compute)
    sites = [
        with_coverage(site, request, archive) if archive.gaps else site
        for (site, _), request in zip(judged, requests, strict=True)
    ]
    return Findings(sites, [], [picture for _, picture in judged], keys)


def _find_junctions(
    job: Job,
    archive: Archive,
    cluster: Cluster,
    answers: Answers,
    blocks: list[Any],
    keys: list[str],
) -> Findings:
    from pipeline.streets.discover import BlockResult, discover_blocks, join_blocks

    def compute(indices: list[int]) -> Iterator[tuple[int, BlockResult]]:
        chosen = [blocks[i] for i in indices]
        return enumerate(discover_blocks(archive, chosen, job.point_filter, cluster))

    sites, links, pictures = join_blocks(answers.obtain(keys, BlockResult, compute), archive)
    return Findings(sites, links, pictures, keys)
