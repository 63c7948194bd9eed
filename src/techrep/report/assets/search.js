// Which rows of a table a search finds.

// A position, or an id in any spelling that io/circrna/positions.py reads.
const PLACE = /^(?:circ_|[^:]*:[-+]:)?(.+?)[:|_](\d+)(?:[-|:_](\d+))?(?:[:|_]?\(?[-+.]\)?)?$/;
const bareChrom = (name) => name.toLowerCase().replace(/^chr/, "").replace(/^m$/, "mt");

// The rows among `order` that match, with those first that are named exactly.
function search({ columns, places }, query, order) {
  const whole = query.trim().toLowerCase();
  if (!whole) return order;
  const searched = columns.filter((column) => column.is_searched);
  const filters = columns.filter((column) => column.is_filter);
  const isNamed = rowsWhere(searched, (text) => text === whole);
  const tests = whole.split(/\s+/).map((word) => {
    // "up" means the direction, and not the gene NUP98.
    const isChoice = filters.some(({ levels }) => levels.some((level) => level.toLowerCase() === word));
    if (isChoice) return rowsWhere(filters, (text) => text === word);
    const [hasWord, isThere] = [rowsWhere(searched, (text) => text.includes(word)), places && namesAt(places, word)];
    return isThere?.size ? (row) => isThere.has(columns[0].values[row]) : hasWord;
  });
  return [...order.filter(isNamed), ...order.filter((row) => !isNamed(row) && tests.every((test) => test(row)))];
}

function rowsWhere(columns, test) {
  const passed = columns.map(({ levels }) => levels.map((level) => test(level.toLowerCase())));
  return (row) => columns.some(({ values }, at) => passed[at][values[row]]);
}

// The names with these two ends, give or take the one base by which tools differ. Failing that, those that overlap.
function namesAt({ chrom, start, end }, word) {
  const [, name, ...numbers] = PLACE.exec(word.replaceAll(",", "")) ?? [];
  if (!name) return null;
  const ends = numbers.filter(Boolean).map(Number);
  const [first, last] = [Math.min(...ends), Math.max(...ends)];
  const isChrom = chrom.levels.map((level) => bareChrom(level) === bareChrom(name));
  const overlapping = [...start.keys()].filter((at) => isChrom[chrom.values[at]] && start[at] <= last && first <= end[at]);
  const same = overlapping.filter((at) => Math.abs(start[at] - first) <= 1 && Math.abs(end[at] - last) <= 1);
  return new Set(same.length ? same : overlapping);
}
