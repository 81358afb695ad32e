// A game against any player. The server says what is legal, and what the player thinks.

import { download, get, post } from "../api.js";
import { attempt, button, card, complain, field, fill, h, heading, hint, number, numberInput, options, patiently, percent, problemBox, row, select, table, waitingNote } from "../dom.js";
import { drawBoard } from "./board.js";

const NAMES = { connect4: "Connect Four", othello: "Othello", tictactoe: "Tic-tac-toe" };
const OVERLAYS = [["visits", "Visits"], ["prior", "Priors"], ["line", "Principal line"], ["", "Nothing"]];
const MOVES_LISTED = 5;
const titleOf = (name) => NAMES[name] ?? name.replace(/gomoku:(\d+)x(\d+)x(\d+):?/, "Gomoku $1×$2, $3 in a row ");

export function build() {
  const game = select([], null, () => (offerPlayers(), show([])));
  const player = select([], null, () => show(moves));
  const side = select([["0", "First"], ["1", "Second"]], null, () => show([]));
  const simulations = numberInput({ value: 400, min: 1, max: 100_000, step: 1, onchange: () => show(moves) });
  const overlay = select(OVERLAYS, null, () => (advice ? draw() : show(moves)));
  const [board, verdict, thoughts] = [h("div", { class: "board" }), h("h2", { role: "status" }), h("div", { class: "stack" })];
  const [problem, absent, note] = [problemBox(), problemBox(), waitingNote()];
  const undo = button("Undo", () => show(moves.slice(0, ownTurns.findLast((length) => length < moves.length))));
  const pass = button("Pass", () => show([...moves, position.legal[0].move]), "primary");
  const save = button("Save the record", () => attempt(problem, () => download("play/record", { ...asked(), side: Number(side.value) })));
  let [games, moves, ownTurns, position, advice, turn] = [[], [], []];
  const asked = () => ({ game: game.value, moves, player: player.value });
  const isOwnTurn = () => position.result === null && position.player === Number(side.value);

  function offerPlayers(wanted) {
    const { players } = games.find(({ name }) => name === game.value);
    fill(player, options(players)).value = players.some(([value]) => value === wanted) ? wanted : players[0][0];
  }

  async function show(played) {
    const own = (turn = Symbol());
    await attempt(problem, async () => {
      const next = await post("play/position", { game: game.value, moves: played });
      if (own !== turn) return;
      [moves, position, advice] = [played, next, null];
      ownTurns = [...ownTurns.filter((length) => length < moves.length), ...(isOwnTurn() ? [moves.length] : [])];
      draw();
      if (position.result !== null || (isOwnTurn() && !overlay.value)) return;
      const search = () => post("play/search", { ...asked(), simulations: simulations.value, advice: isOwnTurn() });
      const found = await patiently(note, "Searching. The first search of a game also compiles it.", search);
      if (own !== turn) return;
      if (!isOwnTurn()) return void setTimeout(() => own === turn && show([...moves, found.move]), 200);
      advice = found;
      draw();
    });
  }

  function draw() {
    if (!position) return;
    const outcome = position.result * (side.value === "0" ? 1 : -1);
    const ending = outcome > 0 ? "You win" : outcome < 0 ? "You lose" : "A draw";
    verdict.textContent = position.result !== null ? ending : isOwnTurn() ? "Your move" : "Its move";
    pass.hidden = !isOwnTurn() || position.legal[0].cell !== null;
    undo.disabled = !ownTurns.some((length) => length < moves.length);
    save.disabled = !moves.length;
    const shown = overlay.value && advice;
    drawBoard(board, game.value, position, shown, overlay.value, isOwnTurn() && ((move) => show([...moves, move])));
    fill(thoughts, shown ? describe(advice, position) : null, moves.length > 0 && hint(`So far: ${position.names.join(" ")}`));
  }

  async function enter([wantedGame, run]) {
    const kept = [game.value, player.value];
    games = (await attempt(problem, () => get("play/choices"))) ?? games;
    if (!games.length) return;
    const wanted = [wantedGame, kept[0], games[0].name].find((name) => games.some((one) => one.name === name));
    fill(game, options(games.map(({ name }) => [name, titleOf(name)]))).value = wanted;
    offerPlayers(run ? `saved:${run}` : kept[1]);
    complain(absent, run && player.value !== `saved:${run}` ? `${run} cannot play here: it has not saved yet, or its game is your own.` : null);
    show(game.value === kept[0] ? moves : []);
  }

  const node = h(
    "div",
    { class: "stack" },
    heading("Play", "Take on an agent, and see how it would search your side of the board."),
    card(row(field("Game", game), field("Opponent", player), field("Simulations", simulations), field("You move", side), field("Over the board", overlay))),
    absent,
    problem,
    h("div", { class: "table-top" }, card(board), card(verdict, row(pass, undo, button("New game", () => show([])), save), note, thoughts)),
  );
  return { node, enter };
}

function describe({ value, proven, moves, line }, { legal }) {
  const share = (1 + value) / 2;
  const rows = legal
    .map(({ move, name }) => [name, moves[move]?.visits ?? 0, moves[move]?.prior ?? 0])
    .sort((one, other) => other[1] - one[1] || other[2] - one[2])
    .slice(0, MOVES_LISTED);
  const proof = { 1: "You can force a win.", 0: "Best play draws.", [-1]: "Best play beats you." }[proven];
  return [
    h("h3", {}, `Your win estimate: ${percent(share)}`),
    h("span", { class: "bar taken" }, h("span", { style: { width: percent(share) } })),
    hint(proof ?? "A draw counts as half a win."),
    h("p", {}, h("b", {}, "Principal line: "), line.map(({ name }) => name).join(" ")),
    table(["Move", "Visits", "Prior"], rows.map(([name, visits, prior]) => [name, number(visits), percent(prior)])),
  ];
}
