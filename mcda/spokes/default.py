"""The default method: search a sample, finish on the whole cloud, then look for rare spokes."""

from mcda.clouds import Cloud
from mcda.clouds.sample import unweighted
from mcda.spokes.detect.clutter import describe_clutter
from mcda.spokes.detect.detection import detect
from mcda.spokes.fit.missing import completed
from mcda.spokes.fitting import finish, fit_spokes
from mcda.spokes.rare.adding import add_rare_spokes, sample_coverage
from mcda.spokes.rare.farthest import gather_farthest
from mcda.spokes.sampling import take_sample
from mcda.spokes.settings import Settings
from mcda.spokes.star import FittedStar, kept_rows
from mcda.spokes.whole import read_whole


def analyze_cloud(cloud: Cloud, settings: Settings, unseen: float = 0.0) -> FittedStar:
    """A cloud larger than the sample is read twice, and once more to test any rare spokes.

    If the cloud is a projection, `unseen` is the usual length of what that took from a point.
    """
    seed = settings.random_state
    sample = take_sample(cloud, seed)
    found = detect(sample.rows, cloud, settings, unseen)
    fit = fit_spokes(found, settings)
    whole = read_whole(sample, found, fit.model, settings, gather_farthest(sample, found, settings))
    spokes, classifier, warnings = finish(fit, whole.counted, whole.center, 1 / sample.rows_each)
    kept = unweighted(sample.rows, kept_rows(cloud.n_features), seed)
    star = FittedStar(
        center=whole.center,
        origin=whole.center,
        spokes=spokes,
        clutter=describe_clutter(
            sample.rows.points, found.clumps, whole.counted.clutter, whole.center
        ),
        n_incomplete=int(whole.counted.gaps[0]),
        n_empty=int(whole.counted.gaps[1]),
        n_sampled=len(sample.rows.points),
        sample=completed(whole.model.ellipses, kept, seed),
        classifier=classifier._replace(model=whole.model),
        steps=settings.paper,
        median=whole.median,
        center_kind="geometric" if found.center_kind == "norm" else found.center_kind,
        warnings=warnings,
        coverage=sample_coverage(sample, settings),
    )
    return (
        star
        if whole.far is None
        else add_rare_spokes(star, cloud, sample, found, whole.far, settings)
    )
