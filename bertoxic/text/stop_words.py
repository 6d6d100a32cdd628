"""English function words: EDA does not replace them, and HateXplain's rationales lose them."""

STOP_WORDS = frozenset(
    """
    i me my mine myself we us our ours ourselves you your yours yourself yourselves u ur
    he him his himself she her hers herself it its itself they them their theirs themselves
    who whom whose which what this that these those
    a an the some any each every all both either neither few more most other such no own same
    and but or nor so yet if because as although though while unless until since than whether
    about above after against at before below between by down during for from in into of off on
    out over through to under up with
    am is are was were be been being have has had having do does did doing
    can could may might must shall should will would
    again further here there then once when where why how just now not only too very
    i'm i've i'd i'll you're you've you'd you'll he's she's it's we're we've they're they've that's
    isn't aren't wasn't weren't don't doesn't didn't hasn't haven't can't couldn't won't wouldn't shouldn't
    s t d ll m re ve
    """.split()  # noqa: SIM905
)
