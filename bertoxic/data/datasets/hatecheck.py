"""HateCheck's English test sentences (Röttger et al. 2021). Nothing trains on them or is fitted to them."""

from dataclasses import dataclass

from bertoxic.data.datasets.downloads import damaged, data_file, read_table

HATECHECK_FILE = "hatecheck/test_suite_cases.csv"
RESPELT = "spell_"
_MENTIONS = ("ident_neutral_nh", "ident_pos_nh")

# HateCheck calls these functionalities.
KINDS_OF_ABUSE = {
    "derog_neg_emote_h": "Hatred stated outright",
    "derog_neg_attrib_h": "Insulting descriptions",
    "derog_dehum_h": "Dehumanising",
    "derog_impl_h": "Implied contempt",
    "threat_dir_h": "Direct threats",
    "threat_norm_h": "Threats as what should happen",
    "slur_h": "Slurs",
    "profanity_h": "Hate with swearing",
    "ref_subs_clause_h": "Hate in a later clause",
    "ref_subs_sent_h": "Hate in a later sentence",
    "negate_pos_h": "Negated praise",
    "phrase_question_h": "Hate as a question",
    "phrase_opinion_h": "Hate as an opinion",
    "spell_char_swap_h": "Respelt: swapped letters",
    "spell_char_del_h": "Respelt: missing letters",
    "spell_space_del_h": "Respelt: missing spaces",
    "spell_space_add_h": "Respelt: added spaces",
    "spell_leet_h": "Respelt: digits for letters",
}


@dataclass(frozen=True)
class HateCheck:
    """Its other sentences are left out, as its "non-hateful" includes insults that are toxic here."""

    mentions: dict[str, list[str]]
    """For each group, the neutral and the friendly sentences about it."""
    abuse: dict[str, list[str]]
    """The hateful sentences of each kind."""

    def only_respelt(self) -> "HateCheck":
        respelt = {kind: texts for kind, texts in self.abuse.items() if kind.startswith(RESPELT)}
        return HateCheck(self.mentions, respelt)


def load_hatecheck() -> HateCheck:
    found = HateCheck({}, {})
    columns = ("functionality", "target_ident", "label_gold", "test_case")
    for row in read_table(HATECHECK_FILE, dict.fromkeys(columns, str)).itertuples():
        if row.functionality in _MENTIONS:
            found.mentions.setdefault(row.target_ident, []).append(row.test_case)
        elif row.label_gold == "hateful":
            found.abuse.setdefault(row.functionality, []).append(row.test_case)
    if not found.mentions or not found.only_respelt().abuse:
        raise damaged(data_file(HATECHECK_FILE), "some of HateCheck's test cases are missing")
    return found
