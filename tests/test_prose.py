"""Every figure in the notebooks' conclusions and the README's findings, against the committed CSVs."""

import re
from functools import cache
from pathlib import Path

import nbformat
import pandas as pd
import pytest

from texlib.experiments.accuracy import networks
from texlib.experiments.runner.findings import is_finding

ROOT = Path(__file__).parents[1]
FIGURE = re.compile(r"\d+\.\d+|\d+(?=%| points?\b|×(?!\d))")
DIFFERENCES = ["DIFFX", "DIFFY", "DIFF2", "DIFF4"]


@cache
def read(name):
    return pd.read_csv(ROOT / "figures" / f"{name}.csv")


def at(name, *keys):
    """A CSV's rows with these values in its first columns."""
    table = read(name)
    return table[(table.iloc[:, : len(keys)] == keys).all(axis=1)].squeeze()


def errors(name, correction):
    return read(name).query("correction == @correction").pivot_table("error", "feature", "problem")


def recognised(name, panel):
    return (
        read(f"{name}_confusions")
        .query("row == column")
        .set_index("row")
        .query("panel == @panel")
        .iloc[:, -1]
    )


def speed(task):
    """The smallest ratio on the benchmark page for tasks that start so."""
    rows = re.findall(
        rf"^\| {task}.* \| ([\d,.]+)× \|$", (ROOT / "docs/benchmarks.md").read_text("utf-8"), re.M
    )
    return min(float(ratio.replace(",", "")) for ratio in rows)


def first_paper():
    one, two, three, four = (read(f"table{k}_agreement").set_index("problem") for k in (1, 2, 3, 4))
    gap, scans = "mean gap (points)", read("audit_agreement").set_index("scans")
    leak, closed = errors("table1", "paper"), errors("table1", "dither")
    leak_2, closed_2 = errors("table3", "paper")["16-class"], errors("table3", "dither")["16-class"]
    pairs, closed_pairs = errors("table4", "paper")["16-class"], errors("table4", "dither")["16-class"]
    bins = read("bins_best")
    yield f"Spearman {scans.Spearman['SIPI, halved']:.2f}"
    yield f"the other three give {scans.Spearman.min():.2f} to {scans.Spearman.nlargest(2).iloc[1]:.2f}"
    for table in one, two, three, four:
        yield f"Spearman {table.Spearman['all']:.2f}"
        yield f"mean gap of {table[gap]['all']:.1f} points"
    for table in three, four:
        yield f"{table[gap].fractal:.1f} points on fractals and {table[gap].GMRF:.1f} on random fields"
    yield f"{four[gap].leather:.0f} points on leather and {four[gap].paint:.0f} on paint"
    yield f"from {leak['32×32'].DIFFX:.1f}% error to {closed['32×32'].DIFFX:.1f}%"
    yield f"from {leak_2[DIFFERENCES].mean():.1f}% error to {closed_2[DIFFERENCES].mean():.1f}%"
    with_differences = ["DIFFX/DIFFY", "DIFFY/SCOV"]
    yield f"from {pairs[with_differences].mean():.1f}% error to {closed_pairs[with_differences].mean():.1f}%"
    yield f"LBP/C from {pairs['LBP/C']:.1f}% to {closed_pairs['LBP/C']:.1f}%"
    yield f"GMAG/GDIR ({pairs['GMAG/GDIR']:.1f}%) is level with L3E3/E3L3 ({pairs['L3E3/E3L3']:.1f}%)"
    worst = recognised("table1", "DIFFX, 16×16; ours, paper's correction").min()
    yield f"at least {worst:.0f}% of the time"
    yield f"waves only {recognised('table1', 'DIFFX, 16×16; ours, no leak').waves:.0f}%"
    yield f"more than {(bins['error (%)'] - bins['best error (%)']).max():.1f} points"


def second_paper():
    rates = read("discrimination")
    headline = rates[rates.headline == "yes"].set_index("method")
    gmrf, scenes = rates[rates.method == "GMRF"]["hit rate"], read("scenes")
    chosen, readings = scenes[scenes.headline == "yes"].squeeze(), scenes["hit rate"].iloc[:-1]
    yield "{:.1f}%, {:.1f}% and {:.1f}%".format(*headline["hit rate"])
    yield "printed {:.1f}, {:.1f} and {:.1f}".format(*headline.printed)
    yield f"from {gmrf.min():.1f} to {gmrf.max():.1f}%"
    yield f"{chosen['hit rate']:.1f}% of the time, against the printed {chosen.printed}%"
    yield f"from {readings.min():.1f} to {readings.max():.1f}%"
    yield f"the prose's seed rule gives {readings[0]:.1f}%"
    yield f"our default gives {scenes['hit rate'].iloc[-1]:.1f}%"
    inside = read("scenes_inside").squeeze()
    yield f"the {inside.boxes} boxes that lie mostly in a region it gives {inside['hit rate']:.0f}%"
    grown = at("growing_scores", 0.2)
    yield f"The paper's {read('growing_scores').set_index('threshold').accuracy.idxmax()} is the best"
    yield f"{grown.purity:.0f}% pure, but five textures come out as {grown.regions:.0f} pieces"
    for rule in "prose", "nearest":
        yield f"cover {at('growing_seeds', rule, 'photographs')['covered (%)']:.0f}% of a photograph"
    rounds = read("feedback_scenes").pivot_table("source in the top three (%)", ["user", "system"], "round")
    gains = (rounds[4] - rounds[0])["marks the most alike of 3"]
    yield f"adds {gains.min():.1f} to {gains.max():.1f} points"
    yield f"stops at {rounds[4].max():.0f}%"
    for number in 1, 4:
        row = at("feedback_residual", "equation 7", number)
        yield f"{row['fewer misses (%)']:.1f}% ({row.low:.1f} to {row.high:.1f})"


def beyond():
    def whole(name, method):
        return f"{at(name, method, 'whole').score:.1f}"

    def unseen(name, method):
        return f"{at(name, method, 'held out').score:.1f}"

    for name, title, rival in (
        ("classification", "KTH-TIPS", "DINOv2-S"),
        ("retrieval", "Brodatz", "ResNet-50, whitened"),
    ):
        yield f"{unseen(name, 'TextureEmbedding')}% on {title}"
        yield f"the best network: {unseen(name, rival)}%"
        yield f"On the whole set it gets {whole(name, 'TextureEmbedding')}%, against {whole(name, rival)}%"
    few = networks("KTH-TIPS, five examples")["held out"]
    yield f"{few['texlib']:.1f}% against {few['DINOv2-S']:.1f}%"
    board = pd.read_csv(ROOT / "texlib/experiments/scoreboard.csv")
    maps = board[board.job == "Maps from marks"].groupby("method").score.mean()
    yield f"IoU of {maps.texlib:.1f}%, against {maps.forest:.1f}%"
    resized, outlined = read("retrieval_sizes")["held out"]
    yield f"resized crop {resized:.1f}% of the time"
    yield f"overlaps the true box by half {outlined:.1f}% of the time"
    yield f"disturbed crop {whole('retrieval_scenes', 'embedding; disturbed')}% of the time"
    yield f"only {whole('retrieval_scenes', 'GMRF regions; undisturbed')}% of undisturbed crops"
    kept, disturbed = (
        whole("retrieval_scenes", f"GMRF regions; {kind}") for kind in ("exposure kept", "disturbed")
    )
    yield f"to {kept}%, and the change of exposure to {disturbed}%"
    for name in "Brodatz", "KTH-TIPS":
        gain = at("retrieval_feedback", name, "whole")["fewer misses (%)"]
        yield f"{gain:.0f}% of the misses on all of {name}"
    for how in "given", "found":
        whole_set, held_out = (
            at("segmentation", f"segment, number {how}", p).accuracy for p in ("whole", "held out")
        )
        yield f"{whole_set:.1f}% ({held_out:.1f}% held out)"
        yield f"{at('segmentation_layouts', f'segment, number {how}')['all']:.1f}% with"
        yield f"{at('segmentation_prague', f'segment, number {how}').accuracy:.1f}% on Prague"
    defects = at("defects_aitex", "mean")
    yield f"{defects.AUROC:.1f}%, against {defects.iloc[-1]:.1f}% for PatchCore"
    yield f"enough for {defects['AUROC from four tiles']:.1f}%"
    yield f"{at('segmentation', 'PCA-MS (Mumford-Shah), published').accuracy}% for the best published"
    yield f"{at('segmentation', 'region growing (the paper)', 'whole').accuracy:.1f}% for region growing"
    yield f"Co-occurrence maps are {speed('glcm map'):.0f}×"
    yield f"circular LBP {speed('circular'):.0f}×"
    yield f"square LBP {speed('3×3'):.0f}×"


def flat(text):
    return " ".join(re.sub(r"(?m)^>|\*", "", text).split())


@cache
def findings():
    readme = (ROOT / "README.md").read_text("utf-8")
    pages = {"README": flat(re.search(r"(?s)## Findings(.*?)\n## ", readme)[1])}
    for path in sorted(ROOT.glob("notebooks/*.ipynb")):
        pages[path.stem] = flat("\n".join(c.source for c in nbformat.read(path, 4).cells if is_finding(c)))
    return pages


@cache
def phrases():
    return sorted({*first_paper(), *second_paper(), *beyond()}, key=len, reverse=True)


@pytest.mark.parametrize("page", findings())
def test_every_figure_comes_from_a_csv(page):
    text = re.sub(r"\]\([^)]*\)", "]", findings()[page])
    for phrase in phrases():
        text = text.replace(phrase, "…")
    assert [text[max(match.start() - 30, 0) : match.end() + 20] for match in FIGURE.finditer(text)] == []


def test_every_phrase_is_in_use():
    assert [phrase for phrase in phrases() if not any(phrase in text for text in findings().values())] == []


def test_words_about_the_first_paper_hold():
    for correction in "paper", "dither":
        singles, pairs = (errors(name, correction).mean(axis=1) for name in ("table1", "table2"))
        assert (singles.idxmin(), pairs.idxmin(), pairs.nlargest(1).index[0] != "GMAG/GDIR") == (
            "LBP",
            "LBP/C",
            True,
        )
    assert read("table1_verdicts")["ours, paper's correction"].str.startswith("yes").all()
    assert at("table1_verdicts", "Differences beat covariances")["ours, no leak"].startswith("NO")
    change = pd.concat(errors(name, "dither") - errors(name, "paper") for name in ("table1", "table2")).mean(
        axis=1
    )
    assert ((change.abs() > 1) == change.index.str.contains("DIFF")).all() and change.min() > -1
    assert errors("table3", "paper")["16-class"].idxmin() in DIFFERENCES
    assert errors("table3", "dither")["16-class"].idxmin() == "LBP"
    assert (errors("table3", "paper").loc["DIFFY", ["leather", "paint"]] == 0).all()
    assert errors("table4", "paper")["16-class"].nsmallest(2).index.str.contains("DIFF").all()
    assert errors("table4", "dither")["16-class"].nsmallest(2).index.str.contains("LBP").all()
    assert (read("audit_control").query("correction == 'linear'").error < 0.5).all()
    assert read("audit_scans").pivot_table("error", "feature", "scans").rank().loc["LBP/C"].max() <= 2


def test_words_about_the_second_paper_hold():
    rates = read("discrimination")
    headline = rates[rates.headline == "yes"]
    assert (headline.children == "anywhere, central parent").all()
    assert headline.printed.between(headline.low, headline.high.round(2)).all()
    assert (rates.loc[rates.groupby("children")["hit rate"].idxmax()].method != "GMRF").all()
    assert read("scenes").query("headline == 'yes'").system.item() == "seed is near its nearest neighbour"
    assert read("feedback_residual").query("round == 4").low.min() > 0


def test_words_about_the_ablations_hold():
    accuracy = read("classification_ablation").set_index("left out").accuracy
    assert accuracy["nothing"] == pytest.approx(
        at("classification", "TextureEmbedding", "development").score, abs=0.03
    )
    assert (accuracy - accuracy["nothing"]).abs().gt(1).pipe(lambda big: list(big.index[big])) == [
        "all whitening"
    ]
    tasks = read("retrieval_ablation").set_index("left out")
    assert (tasks.iloc[1:] < tasks.loc["nothing"]).any(axis=1).all()
