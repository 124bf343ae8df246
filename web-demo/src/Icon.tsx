const paths = {
  laptop: 'M5 16V6h14v10zM2.5 19h19',
  phone: 'M9 3h6a2 2 0 0 1 2 2v14a2 2 0 0 1-2 2H9a2 2 0 0 1-2-2V5a2 2 0 0 1 2-2zM11 18h2',
  plus: 'M12 6v12M6 12h12',
  left: 'M18 12H6l5-5M6 12l5 5',
  right: 'M6 12h12l-5-5M18 12l-5 5',
  trash: 'M5 7h14M10 7V4.5h4V7M7 7l1 12.5h8L17 7',
  download: 'M12 4v11l-4-4M12 15l4-4M5 19.5h14',
  file: 'M6 3.5h8l4 4v13H6zM12 11v6M9 14h6',
  up: 'M5 4.5h14M12 20V9l-4 4M12 9l4 4',
  down: 'M5 4.5h14M12 9v11l-4-4M12 20l4-4',
  bolt: 'M13.5 3 6 13.5h5.5L10.5 21 18 10.5h-5.5z',
}

export function Icon({ name }: { name: keyof typeof paths }) {
  return (
    <svg className={`icon ${name}`} viewBox="0 0 24 24" aria-hidden="true">
      <path d={paths[name]} />
    </svg>
  )
}
