"""`tilescope export`."""

import os
from argparse import Namespace
from pathlib import Path

from tilescope.kernels.gpu import recording
from tilescope.kernels.refusal import Refusal, quoted
from tilescope.kernels.system.files import write_atomically
from tilescope.viz.cli.output import plain, say
from tilescope.viz.cli.targets import ResultKind, check_target
from tilescope.viz.lessons import LESSONS
from tilescope.viz.lessons.build import built_in, lesson_deck, starter
from tilescope.viz.lessons.file import Lesson, load
from tilescope.viz.player.bundle import handout, is_handout
from tilescope.viz.player.deck import Deck
from tilescope.viz.views.timings import Recorded
from tilescope.viz.wording.words import plural

HANDOUT = ResultKind("a handout", is_handout)


def export(args: Namespace) -> int:
    if args.out.suffix.lower() == ".toml":
        return _start_a_lesson(args.lesson, args.out)
    lessons = _lessons(args.lesson)
    check_target(args.out, HANDOUT, _inputs(args, lessons))
    source = Recorded(recording.load(args.recording) if args.recording else recording.shipped())
    made = [lesson_deck(lesson, source) for lesson in lessons]
    deck = made[0][0] if len(made) == 1 else _lecture([deck for deck, _ in made])
    write_atomically(args.out, handout(deck, deck.title))
    labels = " ".join(dict.fromkeys(used.label for _, used in made))
    say(plain(f"Wrote {plural(len(deck.slides), 'slide')} to {args.out}. Times: {labels}"))
    if args.out.suffix.lower() not in (".html", ".htm"):
        say("It is HTML, whatever its name. For a PDF, open it in a browser and print.", error=True)
    return 0


def _lessons(named: str) -> list[Lesson]:
    if named == "all" or named in LESSONS:
        return [built_in(name) for name in LESSONS if named in (name, "all")]
    if not named.lower().endswith(".toml") and not os.path.isfile(named):
        raise Refusal(
            f"There is no lesson {quoted(named)}. Choose from {', '.join(LESSONS)} or all, "
            "or name a .toml file."
        )
    return [load(Path(named))]


def _inputs(args: Namespace, lessons: list[Lesson]) -> list[Path]:
    inputs = [args.recording] if args.recording else []
    if args.lesson != "all" and args.lesson not in LESSONS:
        inputs.append(path := Path(args.lesson))
        inputs += [path.parent / slide.kernel.name for slide in lessons[0].slides if slide.kernel]
    return inputs


def _lecture(decks: list[Deck]) -> Deck:
    whole = Deck("lecture", [], title="How a GPU multiplies matrices")
    for number, deck in enumerate(decks, 1):
        whole.chapters.append((len(whole.slides), f"{number}. {deck.title}"))
        whole.slides += deck.slides
    return whole


def _start_a_lesson(name: str, out: Path) -> int:
    if name not in LESSONS:
        raise Refusal(
            f"A .toml file is a copy of one built-in lesson: {', '.join(LESSONS)}. "
            f"For a handout of {quoted(name)}, write to a .html file."
        )
    text = starter(name, Recorded(recording.shipped()))
    unedited = ResultKind("an unedited lesson", lambda data: data.split() == text.encode().split())
    check_target(out, unedited, [])
    write_atomically(out, text)
    say(plain(f"Wrote {out}. Edit it, and show it with: tilescope serve --lesson {out}"))
    return 0
