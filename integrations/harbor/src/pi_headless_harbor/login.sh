# shellcheck shell=bash
# Usage: login.sh FILE SECONDS KEPT_NAME...
# Writes to FILE what a login shell adds to this environment, and prints the names. Fails if that shell gives no answer.
# Its own variables begin with _, so that they hide none of the image's.
_file=$1 _patience=$2
shift 2
_kept=" $* " _names='' _exports=''

# Debian's profile puts the system's folders in place of PATH. Only what was put before those goes before the image's.
path_export() {
  local _folder _folders _front='' _held='' _back=''
  IFS=: read -ra _folders <<<"$1"
  for _folder in "${_folders[@]}"; do
    case $_folder in
      /usr/bin | /bin) break ;;
      /usr/local/sbin | /usr/local/bin | /usr/sbin | /sbin | '') _held+=${_folder:+$_folder:} ;;
      *) _front+=$_held$_folder: _held='' ;;
    esac
  done
  for _folder in "${_folders[@]}"; do
    [[ -z $_folder || :$_front$PATH$_back: == *:"$_folder":* ]] || _back+=:$_folder
  done
  printf 'export PATH=%q"$PATH"%q' "$_front" "$_back"
}

# Most .bashrc files return at once unless the shell is interactive. setsid keeps it from the user's terminal.
_list='for _name in $(compgen -e); do printf "%s=%s\0" "$_name" "${!_name}"; done >&47; printf "\0" >&47; unset HISTFILE'
exec 3< <(exec setsid bash --login -i -c "$_list" 47>&1 </dev/null >/dev/null 2>&1)
_shell=$!

while :; do
  if ! IFS= read -r -d '' -t "$_patience" -u 3 _pair; then
    kill -KILL -- "-$_shell"
    exit 1
  fi
  [[ $_pair ]] || break
  _name=${_pair%%=*} _value=${_pair#*=}
  case $_name in
    # These describe that shell, or would open an editor that nobody closes.
    _ | PWD | OLDPWD | SHLVL | SHELLOPTS | BASHOPTS | PS[0-4] | PROMPT_COMMAND | EDITOR | VISUAL) continue ;;
  esac
  if [[ ${!_name+set} && ${!_name} == "$_value" ]]; then
    continue
  elif [[ $_name == PATH ]]; then
    _exports+=$(path_export "$_value")$'\n'
  # A profile may add to one of the job's lists, but not replace it.
  elif [[ $_kept != *" $_name "* || :$_value: == *:"${!_name}":* ]]; then
    printf -v _exports '%sexport %s=%q\n' "$_exports" "$_name" "$_value"
  else
    continue
  fi
  _names+=" $_name"
done

[[ $_names ]] || exit 0
umask 077
{
  # A script that a command starts keeps what that command has changed. The image's own BASH_ENV still runs.
  if [[ $BASH_ENV ]]; then printf 'BASH_ENV=%q\n' "$BASH_ENV"; else echo 'unset BASH_ENV'; fi
  printf %s "$_exports"
  _own=${BASH_ENV/#\~/$HOME}
  [[ -z $_own ]] || printf 'if [ -r "%s" ]; then . "%s"; fi\n' "$_own" "$_own"
} >"$_file" && echo "changed:$_names"
