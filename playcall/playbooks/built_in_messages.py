"""What the engine itself says to a customer. The translations are model-written."""

from typing import get_args

from playcall.core.languages import base_of, in_language, plain_tag
from playcall.playbooks.definitions.agent import Agent, Occasion

# In the order of `Occasion`: escalated, failed, goodbye, nudge.
_BUILT_IN = {
    "en": (
        "I'm passing you to a colleague, who will pick this up from here.",
        "Sorry, I can't finish this right now. I've passed it to a colleague, who will follow up.",
        "Thank you for getting in touch. Goodbye.",
        "Are you still there?",
    ),
    "de": (
        "Ich gebe Sie an unser Team weiter, das ab hier übernimmt.",
        "Das kann ich gerade leider nicht abschließen. Unser Team übernimmt und meldet sich bei Ihnen.",
        "Vielen Dank für Ihre Nachricht. Auf Wiedersehen.",
        "Sind Sie noch da?",
    ),
    "es": (
        "Le paso con una persona del equipo, que continuará desde aquí.",
        "Lo siento, ahora no puedo terminar esto. Lo he pasado al equipo, que le responderá.",
        "Gracias por escribirnos. Hasta pronto.",
        "¿Sigue ahí?",
    ),
    "fr": (
        "Je vous mets en relation avec un membre de l'équipe, qui prend la suite.",
        "Désolé, je ne peux pas terminer pour le moment. L'équipe prend la suite et vous répondra.",
        "Merci de nous avoir contactés. Au revoir.",
        "Êtes-vous toujours là ?",
    ),
    "pt": (
        "Vou passar a conversa a uma pessoa da equipe, que continuará daqui.",
        "Desculpe, não consigo concluir isto agora. Passei o caso à equipe, que vai responder.",
        "Obrigado pelo contato. Até breve.",
        "Ainda está aí?",
    ),
    "ja": (
        "担当者におつなぎします。",
        "申し訳ありません。現在この手続きを完了できないため、担当者が引き継ぎます。",
        "お問い合わせありがとうございました。",
        "まだいらっしゃいますか？",
    ),
    "zh": (
        "正在为您转接人工客服。",
        "抱歉，目前无法完成此操作。已转交人工客服为您跟进。",
        "感谢您的咨询，再见。",
        "请问您还在吗？",
    ),
}

# Words that agree, then words that may go with them. Any other word makes an answer not a yes.
_AGREEMENT = {
    "en": (
        "yes y yeah yep sure ok okay confirm confirmed correct proceed ahead",
        "please thanks thank you go do it i that that's is",
    ),
    "de": ("ja jawohl ok okay gerne gern einverstanden bestätigt", "bitte danke"),
    "es": ("sí si vale claro confirmo adelante ok", "por favor gracias"),
    "fr": ("oui d'accord confirme ok", "je merci s'il vous plaît"),
    "pt": ("sim claro confirmo pode ok", "por favor obrigado obrigada"),
    "ja": ("はい お願いします はいお願いします", ""),
    "zh": ("是 是的 好 好的 确认 对 可以", "谢谢"),
}


def agreement(*languages: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The words of a yes in these languages and in English, and those that may accompany them."""
    bases = dict.fromkeys([*map(base_of, languages), "en"])
    yes, polite = zip(*(_AGREEMENT[base] for base in bases if base in _AGREEMENT), strict=True)
    return tuple(" ".join(yes).split()), tuple(" ".join(polite).split())


def wording(agent: Agent) -> dict[str, dict[str, str]]:
    """By each language that the agent supports, then by occasion. The agent's own `messages` take precedence."""
    return {plain_tag(tag): _occasions(agent, tag) for tag in (agent.language, *agent.languages)}


def _occasions(agent: Agent, tag: str) -> dict[str, str]:
    texts = dict(zip(get_args(Occasion), _BUILT_IN.get(base_of(tag), _BUILT_IN["en"]), strict=True))
    return {key: in_language(agent.messages.get(key, ""), tag) or text for key, text in texts.items()}
