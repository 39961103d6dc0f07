"""The ways to write one thing, and the look-alikes that are other things."""

from itertools import permutations

# Each way finds each other way, in a video of that language.
SAME = {
    "en": """
        9.6% | 9.60% | 9.6 percent | nine point six percent | 9.6 per cent
        3 people | three people
        1 person | one person
        20th century | twentieth century
        21st | twenty-first | twenty first
        January 6 | January 6th | January sixth
        $2.5 million | 2.5 million dollars | $2,500,000 | two point five million dollars | $2.5m | two and a half million dollars
        $0.39 | 39 cents | thirty-nine cents
        $4.50 | four dollars and fifty cents
        €300 | 300 euros | three hundred euros
        £1.2bn | 1.2 billion pounds
        100% | a hundred percent | one hundred percent
        0.05 | zero point oh five | .05
        3,200,000,000 | 3.2 billion | three billion two hundred million
        500,000 | half a million | five hundred thousand
        1984 | nineteen eighty-four
        2026 | twenty twenty-six | two thousand and twenty-six
        1905 | nineteen oh five
        1990s | nineteen nineties | 1990's
        10° | ten degrees
        007 | zero zero seven
        Q3 | Q three
        US | U.S. | U. S.
        A.I. | AI | A I
        F B I | FBI | F.B.I. | F-B-I
        Mr Roe | mister Roe | Mr. Roe
        Dr. Roe | doctor Roe
        AT&T | AT and T | A T and T
        R&D | R and D
        healthcare | health care | health-care
        OpenAI | open AI | Open A.I.
        F16 | F-16 | F sixteen
        COVID-19 | covid nineteen | Covid19
        J.P. Morgan | JPMorgan | JP Morgan | J. P. Morgan
        odwyer | O'Dwyer | O’Dwyer
        Wi-Fi | wifi
        setup | set up | set-up
        e-mail | email
        on-line | online
        401(k) | 401k
        doesn't | does not | doesn’t
        won't | will not
        can't | cannot | can not
        we're | we are
        it's | it is
        gonna | going to
        wanna | want to
        colour | color
        organisation | organization
        central bank | central um bank | central, uh, bank | central central bank | central b- bank
    """,
    "de": """
        3,5 Prozent | drei Komma fünf Prozent | 3,5 % | 3.5%
        1984 | neunzehnhundertvierundachtzig
        2,5 Millionen Euro | 2.500.000 € | zwei Komma fünf Millionen Euro
        20. Jahrhundert | zwanzigsten Jahrhundert
        Müller | Mueller
        Straße | Strasse
        Bundes Kanzler | Bundeskanzler | Bundes äh Kanzler
    """,
    "es": """
        3,5% | tres coma cinco por ciento
        32 | treinta y dos
        2.000 millones de dólares | dos mil millones de dólares | $2,000,000,000
    """,
    "fr": """
        97 | quatre-vingt-dix-sept | nonante-sept
        3,5 % | trois virgule cinq pour cent
        50 000 euros | cinquante mille euros | 50000€
        20e siècle | vingtième siècle
    """,
    "pt": """
        22 | vinte e dois
        3,5% | três vírgula cinco por cento
    """,
    "it": """
        1984 | millenovecentottantaquattro
        2 milioni di euro | due milioni di euro | €2.000.000
    """,
    "nl": """
        22 | tweeëntwintig
        3,5 procent | drie komma vijf procent | 3,5%
    """,
    "fa": """
        می\u200cخواهم | می خواهم | میخواهم
        کتاب | كتاب
        ایران | ايران
        ۱۴۰۲ | ١٤٠٢ | 1402
    """,
    "ar": """
        أحمد | احمد | أَحْمَد
        مدرسة | مدرسه
    """,
    "he": 'צה"ל | צה״ל | צהל',
    "ca": "col·legi | collegi",
}
# Unquoted, each finds the other.
INFLECTIONS = {
    "en": "vote voted voting votes | policy policies | child children | run ran | wife wives | bus buses | NPL NPLs",
    "ar": "جامعة الجامعة الجامعات",
    "he": "ממשלה הממשלה",
    "de": "Haus Häuser | Museum Museen",
    "es": "ciudad ciudades | luz luces | votar votaron",
    "fr": "journal journaux | voter voté",
    "pt": "eleição eleições | homem homens | animal animais",
    "it": "amico amici",
    "nl": "huis huizen",
    "ru": "книга книги книгами",
}
# The query finds the transcript, quoted or not.
FINDS = [
    ("5", "It rose 5% today"),
    ("5", "It costs $5 today"),
    ("million", "It costs $2.5 million today"),
    ("dollars", "It costs $5 today"),
    ("5%", "From 5 to 10 percent"),
    ("$72 million", "Sales were 72 million, and costs fell"),
    ("who", "The WHO says so"),
    ("WHO", "the who says so"),
    ("WHO", "THE WHO SAYS SO"),
    ("LET US GO", "Now let us go"),
    ("us economy", "The US economy grew"),
    ("BANK", "The bank is shut"),
    ("not guilty", "She isn't guilty"),
    ("plan B", "That is plan B I think"),
    ("um", "That is, um, hard"),
    ("Bora Bora", "We flew to Bora Bora"),
]
# The query does not, quoted or not.
MISSES = [
    ("$5", "It rose 5% today"),
    ("5%", "It costs $5 today"),
    ("$5", "We saw 5 people"),
    ("10%", "It is 10 degrees"),
    ("10 degrees", "It rose 10% today"),
    ("$50,000", "It costs 50,000 euros"),
    ("50,000 euros", "It costs $50,000 today"),
    ("$72 million", "It has 72 million people"),
    ("5", "We saw twenty five of them"),
    ("5", "We saw 5 million of them"),
    ("twenty five", "We saw 5 of them, and 20 more"),
    ("1", "There was no one there"),
    ("2nd", "Just wait a second"),
    ("1990", "It was the 1990s"),
    ("AIDS", "They sent aid"),
    ("AIDS", "He has hearing aids"),
    ("aid", "She studies AIDS"),
    ("US", "He uses it"),
    ("US", "Now let us go"),
    ("U.S.", "Now let us go"),
    ("uses", "The US is large"),
    ("WHO", "Tell me who came"),
    ("IT", "Now it works"),
    ("Oman", "A bad omen"),
    ("Harry", "Vote for Harris"),
    ("news", "That is new"),
    ("animal", "A short animation"),
    ("therapist", "They caught the rapist"),
    ("the rapist", "She saw the therapist"),
    ("notable", "We are not able to"),
    ("not able", "It is not a notable thing"),
    ("nowhere", "We are now here"),
    ("Kiev", "We flew to Kyiv"),
]


def _ways(text):
    return [[way.strip() for way in line.split("|")] for line in text.strip().splitlines()]


def cases():
    """The language, the query, the transcript, and the words that are found, or else whether any are."""
    for language, text in SAME.items():
        for asked, said in (pair for ways in _ways(text) for pair in permutations(ways, 2)):
            for query in (asked, f'"{asked}"'):
                yield language, query, f"Xx {said} xy", said
    for language, text in INFLECTIONS.items():
        for asked, said in (pair for words in text.split("|") for pair in permutations(words.split(), 2)):
            yield language, asked, f"Xx {said} xy", said
            yield language, f'"{asked}"', f"Xx {said} xy", False
    for table, is_found in ((FINDS, True), (MISSES, False)):
        for asked, said in table:
            for query in (asked, f'"{asked}"'):
                yield "en", query, said, is_found
