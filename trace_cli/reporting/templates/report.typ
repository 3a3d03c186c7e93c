// The blocks of blocks.py on paper. All text arrives as JSON strings, so none of it is read as markup.
#let data = json(bytes(sys.inputs.data))
#let (ink, soft, rule) = (rgb("#1c2430"), rgb("#586374"), 0.5pt + rgb("#d8dde5"))
#let small(body) = text(size: 7.5pt, fill: soft, body)

#set document(title: data.title + ": " + data.reference)
#set text(font: data.fonts, fallback: false, size: 8.5pt, fill: ink, lang: "en", ligatures: false, hyphenate: false)
#set par(leading: 0.55em, spacing: 0.9em)

// A long name may break after an underscore, or failing that anywhere, rather than run off the page.
#let piece = regex("(?:[^_\s/\p{M}]\p{M}*){18}|_")
#let too-long = regex("[^\s/]{22}")
#let breakable(string) = if string.contains(too-long) {
  show piece: it => it + box()
  string
} else { string }

// What no font can draw is spelled out, over the unseen text itself, which can still be found and copied.
#let undrawable = if data.spelled.len() > 0 { regex("[" + data.spelled.keys().join() + "]") }
#let words(string) = if undrawable != none and string.contains(undrawable) {
  box(place(dy: -9pt, box(width: 170mm, text(size: 1pt, fallback: true, fill: white.transparentize(100%), string))))
  breakable(string.replace(undrawable, found => data.spelled.at(found.text)))
} else { breakable(string) }

#let shortened(string, most) = {
  let letters = string.clusters()
  words(if letters.len() > most { "…" + letters.slice(-most).join() } else { string })
}
#let sheet(running, body) = page(
  paper: "a4",
  margin: (x: 16mm, top: 19mm, bottom: 15mm),
  header: small(grid(columns: (2fr, 3fr), align: (left, right), gutter: 1em, shortened(data.reference, 40), running)),
  footer: small[#data.title #h(1fr) #context counter(page).display((n, of) => [Page #n of #of], both: true)],
  body,
)
#show heading.where(level: 1): it => block(
  width: 100%, above: 1.6em, below: 0.9em, sticky: true, inset: (bottom: 4pt), stroke: (bottom: 1pt + ink),
  text(size: 12pt, it.body),
)
#show heading.where(level: 2): set text(size: 11pt)

#let badge(b) = {
  let (tone, tint) = data.tones.at(b.tone).map(rgb)
  box(fill: tint, radius: 3pt, inset: (x: 3pt), outset: (y: 2.5pt), text(size: 7.5pt, fill: tone, weight: "bold", b.text))
}
#let facts(rows, strong-labels: false) = grid(
  columns: (37mm, 1fr), column-gutter: 3mm, row-gutter: if strong-labels { 1em } else { 0.8em },
  ..rows.map(f => (
    if strong-labels { strong(f.label) } else { text(fill: soft, f.label) },
    {
      if f.lead != "" { strong(words(f.lead)) + " " }
      words(f.text)
      if f.code != "" {
        if f.text != "" { linebreak() }
        text(font: ("DejaVu Sans Mono", ..data.fonts), size: 7.5pt, if f.code.contains(regex("^[0-9a-f]{64}$")) { f.code } else { words(f.code) })
      }
    },
  )).flatten(),
)
#let ruled(headings, columns, cells) = {
  set text(size: 7.5pt)
  table(
    columns: columns, stroke: (x, y) => (bottom: rule), inset: (left: 0pt, right: 5pt, y: 4pt),
    table.header(..headings.map(heading => text(fill: soft, weight: "bold", heading))),
    ..cells,
  )
}
#let blocks(all, strong-labels: false) = for b in all {
  if b.kind == "text" {
    let body = words(b.text)
    if b.style == "notice" {
      block(width: 100%, inset: 6pt, fill: rgb("#fdf6e7"), stroke: (left: 2pt + rgb("#b7791f")), body)
    } else {
      par(if b.style == "lead" { text(size: 11pt, strong(body)) } else if b.style == "small" { small(body) } else { body })
    }
  } else if b.kind == "facts" {
    facts(b.rows, strong-labels: strong-labels)
  } else if b.kind == "table" {
    ruled(b.headings, b.widths.map(width => width * 1fr), b.rows.flatten().map(cell => if type(cell) == str { words(cell) } else { badge(cell) }))
  } else if b.kind == "figure" {
    let root = "<svg xmlns='http://www.w3.org/2000/svg' font-family='DejaVu Sans' font-size='11' width='760' height='" + str(b.height) + "'>"
    block(sticky: true, image(bytes(root + b.svg + "</svg>"), format: "svg", width: 100%, alt: b.description))
  }
}
#let section(s) = heading(s.title) + blocks(s.blocks)

#sheet(if data.examiner != "" { "Examiner: " + shortened(data.examiner, 45) }, {
  block(below: 1.4em, text(size: 18pt, strong(data.title)))
  facts(data.particulars)
  blocks(data.notices)
  section(data.summary)
  outline(title: [Contents], depth: 1)
  data.sections.map(section).join()
  heading[Recordings]
  blocks((data.legend,))
  let with-cards = data.cards.len() > 0
  ruled(
    ("No.", "File", "Finding", "Strength", "System or note", "Length") + if with-cards { ("Page",) },
    (9mm, 32fr, 21fr, 25fr, 26fr, 13mm) + if with-cards { (9mm,) },
    data.rows.map(row => {
      let target = label("file-" + str(row.number))
      let cells = (str(row.number), words(row.name), badge(row.badge), row.strength, row.notes.map(words).join(linebreak()), row.length)
      if with-cards { cells.push(link(target, context str(locate(target).page()))) }
      // A row stays on one page, unless it might not fit on one.
      cells.map(cell => table.cell(breakable: (row.name, ..row.notes).join().len() > 600, cell))
    }).flatten(),
  )
})

#for (position, card) in data.cards.enumerate() {
  let number = str(card.number) + ". "
  sheet(number + shortened(card.name, 50), {
    if position == 0 { place(hide(heading[Each recording])) }
    [#heading(level: 2, number + words(card.name)) #label("file-" + str(card.number))]
    block(above: 1.1em, below: 1.3em, badge(card.badge))
    blocks(card.answers, strong-labels: true)
    for s in card.sections {
      block(width: 100%, above: 1em, below: 0.7em, sticky: true, inset: (top: 5pt), stroke: (top: rule), small(strong(upper(s.title))))
      blocks(s.blocks)
    }
  })
}
